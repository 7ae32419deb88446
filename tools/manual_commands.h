// tools/manual_commands.h: the commands `manual` and `completion`. A header, so that CLI11 is compiled once.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/manual.h"
#include "tools/option_values.h"

namespace planverify::tools {

inline CommandHelp helpOf(const CLI::App& command) {
  CommandHelp help{command.get_name(), command.get_description()};
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;  // Hidden.
    help.options.push_back({CLI::detail::split(option->get_name(false, true), ','),
                            option->get_expected_max() > 0 ? option->get_type_name() : "",
                            option->get_description()});
    if (option->get_positional())
      help.options.back().names = {option->get_name() + (option->get_items_expected_max() > 1 ? "..." : "")};
  }
  for (const CLI::App* each : command.get_subcommands({})) {
    CommandHelp inner = helpOf(*each);
    if (!inner.name.empty()) {
      help.commands.push_back(std::move(inner));
      continue;
    }
    // A group of options, with a --help of its own.
    for (CommandHelp::Option& option : inner.options) {
      if (option.names.back() != "--help") help.options.push_back(std::move(option));
    }
  }
  return help;
}

/// `addCommand` adds one to `program`. The chosen command leaves its text in `request`.
template <class AddCommand>
void addManualCommands(const CLI::App& program, AddCommand addCommand, Request& request) {
  addCommand("manual", "Write the man page; read it with: planverify manual | man -l -").callback([&] {
    request = TextRequest{manPageOf(helpOf(program), program.version(), program.get_footer())};
  });
  CLI::App& completion = addCommand("completion", "Write the script that completes commands in a shell");
  CLI::Option* shell = completion.add_option("SHELL", "bash, zsh or fish")->type_name("")->required();
  completion.callback([&, shell] {
    const Names names(kShellNames.begin(), kShellNames.end());
    request = TextRequest{completionOf(helpOf(program), choose<Shell>(shell->results().front(), names))};
  });
}

}  // namespace planverify::tools
