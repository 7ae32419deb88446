// models/machine_file.h: planverify's own file format for machines, in JSON or YAML. See docs/machines.md.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "models/document.h"
#include "models/machine.h"

namespace planverify::models {

/// Gets the machine that a file extends, given `extends` and `base`.
using MachineFinder = std::function<Machine(const std::string&, const std::optional<std::string>&)>;

/// Applies the file to what it extends or, if nothing, to `blank`. Throws LineError.
[[nodiscard]] Machine readMachine(const Entry& file, const std::string& fileName, Machine blank,
                                  const MachineFinder& find);

/// A JSON file that extends nothing and reads back as the same machine. It holds `parameters`, so change
/// values with setParameter.
[[nodiscard]] std::string writeMachine(const Machine& machine);

/// Makes the layout the machine's wiring. Throws std::invalid_argument if devices or nodes are missing.
void setLayout(Machine& machine, Layout layout, const std::string& source);

}  // namespace planverify::models
