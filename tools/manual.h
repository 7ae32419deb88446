// tools/manual.h: the man page and the shells' completion, written from the command line's own definitions.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace planverify::tools {

struct CommandHelp {
  struct Option {
    std::vector<std::string> names;  ///< With their dashes; for a positional argument, its one name.
    std::string valueName;           ///< Empty for a flag.
    std::string help;
    [[nodiscard]] bool isPositional() const { return !names.front().starts_with('-'); }
  };

  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<CommandHelp> commands;
};

enum class Shell : std::uint8_t { Bash, Zsh, Fish };
inline constexpr std::array<std::string_view, 3> kShellNames{"bash", "zsh", "fish"};

[[nodiscard]] std::string manPageOf(const CommandHelp& program, std::string_view version,
                                    std::string_view exitStatus);
[[nodiscard]] std::string completionOf(const CommandHelp& program, Shell shell);

}  // namespace planverify::tools
