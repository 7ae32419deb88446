// models/import/import.h: reads the topology files of other tools. Each reader throws LineError.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "models/document.h"
#include "models/machine.h"

namespace planverify::models {

/// A machine while it is read. No such file is complete, so a preset gives the rest.
class Import {
 public:
  Import(std::string file, const std::optional<std::string>& chosenBase);

  /// Starts from the preset that the user chose or, failing that, from `guess`, with all its values assumed.
  void start(std::string_view format, std::string_view guess, std::string_view reason);
  [[nodiscard]] const std::optional<Machine>& chosenBase() const { return chosenBase_; }

  /// Like links between the same parts add up. Of unlike ones the faster is kept.
  void link(const Wire& wire);
  void warn(std::size_t line, std::string_view message);
  /// Further warnings would be dropped.
  [[nodiscard]] bool hasWarnedEnough() const { return machine.warnings.size() >= 16; }
  void fillIn(std::string note);
  void give(const std::string& parameter, const std::string& value);

  /// Makes the highest of each class's rates and latencies that class's parameter, as given by the file.
  void adoptValues(const std::function<std::string(Rate)>& spell = [](Rate rate) { return toString(rate); });
  [[nodiscard]] Machine finish() &&;

  Machine machine;
  Layout layout;

 private:
  std::string file_;
  std::optional<Machine> chosenBase_;
  std::map<std::pair<Part, Part>, std::size_t> linked_;
};

/// How far PCIe traffic between two parts goes, nearest first.
enum class Reach : std::uint8_t { OneSwitch, Switches, Socket, Unknown, OtherSocket };

/// Adds the smallest tree of PCIe switches and CPUs that gives each pair its reach.
void addPcieTree(Import& import, std::span<const Part> parts,
                 const std::function<Reach(std::size_t, std::size_t)>& reachOf);

[[nodiscard]] bool isRocmSmi(std::string_view text);
[[nodiscard]] bool isDeviceMatrix(std::string_view text);
[[nodiscard]] bool isSimAi(std::string_view text);

void readNcclXml(std::string_view text, Import& import);
void readRocmSmi(std::string_view text, Import& import);
/// Of nvidia-smi, and of Intel's and KunlunXin's xpu-smi.
void readDeviceMatrix(std::string_view text, Import& import);
void readSimAi(std::string_view text, Import& import);
void readAstraSim(const Entry& file, Import& import);

}  // namespace planverify::models
