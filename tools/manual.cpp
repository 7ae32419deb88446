#include "tools/manual.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <functional>

#include "models/presets.h"
#include "plans/gen/generate.h"
#include "plans/runtime.h"
#include "tools/explain.h"

namespace planverify::tools {
namespace {

using Option = CommandHelp::Option;

/// Calls `visit` with each command and its path, such as `planverify topo show`; parents first.
void forEachCommand(const CommandHelp& command, const std::string& path,
                    const std::function<void(const CommandHelp&, const std::string&)>& visit) {
  visit(command, path);
  for (const CommandHelp& inner : command.commands) forEachCommand(inner, path + ' ' + inner.name, visit);
}

/// Writes `escape` before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special, std::string_view escape = "\\") {
  std::string result;
  for (const char c : text)
    result.append(special.find(c) == std::string_view::npos ? "" : escape).append(1, c);
  return result;
}

std::string onOneLine(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text;
}

// A line that starts with a dot or a quote would be a request.
std::string inRoff(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if ((result.empty() || result.back() == '\n') && c == '.') result += "\\&";
    result += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
  }
  return result;
}

/// Paragraphs, and lists whose items start with a dash and go on indented.
std::string proseInRoff(std::string_view prose) {
  std::string text = inRoff(prose);
  boost::replace_all(text, "\n\n", "\n.PP\n");
  boost::replace_all(text, "\n\\- ", "\n.IP \\(bu 2\n");
  boost::replace_all(text, "\n  ", "\n");
  return text;
}

std::string synopsisInRoff(const CommandHelp& command, const std::string& path) {
  std::string text =
      fmt::format("\\fB{}\\fR{}", path, command.options.size() > 2 ? " [\\fIOPTIONS\\fR]" : "");
  for (const Option& option : command.options) {
    if (option.isPositional()) text += fmt::format(" \\fI{}\\fR", option.names.front());
  }
  return text;
}

std::string optionsInRoff(const CommandHelp& command) {
  std::string text;
  for (const Option& option : command.options) {
    if (option.names.back() == "--help") continue;
    text += fmt::format(".TP\n\\f{}{}\\fR \\fI{}\\fR\n{}\n", option.isPositional() ? 'I' : 'B',
                        inRoff(fmt::format("{}", fmt::join(option.names, ", "))), inRoff(option.valueName),
                        inRoff(option.help));
  }
  return text;
}

/// What can follow an option, or stand for a positional argument.
struct Values {
  std::string words;  ///< With spaces between them.
  bool files = false;
};

Values valuesOf(const Option& option) {
  const auto spaced = [](const auto& names) { return fmt::format("{}", fmt::join(names, " ")); };
  const std::string& name = option.names.back();
  const std::string& value = option.isPositional() ? name : option.valueName;
  if (name == "--topology" || name == "--base" || value == "MACHINE")
    return {spaced(models::presetNames()), name != "--base"};
  if (name == "--collective") return {spaced(plans::collectiveNames())};
  if (value == "KIND" && name != "--group") return {spaced(plans::kindNames())};
  if (value == "ALGORITHM") return {spaced(plans::gen::algorithmNames())};
  if (value == "SHELL") return {spaced(kShellNames)};
  Values values{.files = option.isPositional() || value == "FILE" || value == "DIR" || value == "PLAN"};
  if (name == "--runtime") {
    for (const plans::Runtime& runtime : plans::runtimes())
      values.words.append(values.words.empty() ? "" : " ").append(runtime.name);
  } else if (!value.empty() && std::islower(static_cast<unsigned char>(value.front())) != 0) {
    values.words = value;  // Such as `text|json`.
    std::ranges::replace_if(
        values.words, [](char c) { return c == '|' || c == ','; }, ' ');
  }
  return values;
}

std::string bashCompletion(const CommandHelp& program) {
  std::vector<std::string> paths;
  std::string afterOption;
  std::string otherwise;
  forEachCommand(program, program.name, [&](const CommandHelp& command, const std::string& path) {
    paths.push_back(fmt::format("'{}'", path));
    std::vector<std::string> options;
    Values arguments;
    for (const Option& option : command.options) {
      const Values values = valuesOf(option);
      if (option.isPositional()) arguments = values;
      for (const std::string& name : option.isPositional() ? std::vector<std::string>{} : option.names) {
        options.push_back(name);
        if (!option.valueName.empty())
          afterOption +=
              fmt::format("    '{} {}') words='{}' files={:d} ;;\n", path, name, values.words, values.files);
      }
    }
    std::vector<std::string_view> commands;
    commands.reserve(command.commands.size());
    for (const CommandHelp& inner : command.commands) commands.push_back(inner.name);
    otherwise +=
        fmt::format("    '{} '*) options='{}' commands='{}' words='{}' files={:d} ;;\n", path + " /",
                    fmt::join(options, " "), fmt::join(commands, " "), arguments.words, arguments.files);
  });
  return fmt::format(R"sh(# Completion of planverify for bash.
_planverify() {{
  local path=planverify depth=1 current=$2 previous=$3 options='' commands='' words='' files=0
  while ((depth < COMP_CWORD)); do
    case "$path ${{COMP_WORDS[depth]}}" in
      {}) path+=" ${{COMP_WORDS[depth++]}}" ;;
      *) break ;;
    esac
  done
  [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  case "$path $previous" in
{}    *) case "$path / " in
{}    esac ;;
  esac
  ((depth < COMP_CWORD)) || words+=" $commands"
  [[ $current != -* ]] || words=$options files=0
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current"; ((files == 0)) || compgen -f -- "$current")
  ((files == 0)) || compopt -o filenames 2>/dev/null
  return 0
}}
complete -F _planverify planverify
)sh",
                     fmt::join(paths, "|"), afterOption, otherwise);
}

std::string zshQuoted(std::string_view text) {
  std::string result = "'";
  for (const char c : text) result += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return result + '\'';
}

std::string zshAction(const Option& option) {
  const auto [words, files] = valuesOf(option);
  if (words.empty()) return files ? "_files" : " ";
  return files ? fmt::format("{{compadd {}; _files}}", words) : fmt::format("({})", words);
}

std::string zshCompletion(const CommandHelp& program) {
  std::string text = "#compdef planverify\n";
  forEachCommand(program, program.name, [&](const CommandHelp& command, std::string function) {
    std::ranges::replace(function, ' ', '_');
    text += fmt::format("\n_{}() {{\n", function);
    if (!command.commands.empty()) {
      text += "  local -a commands=(\n";
      for (const CommandHelp& inner : command.commands)
        text += fmt::format("    {}\n", zshQuoted(inner.name + ':' + inner.summary));
      text += fmt::format(R"(  )
  if ((CURRENT > 2 && $+functions[_{0}_$words[2]])); then
    shift words && ((CURRENT--))
    _{0}_$words[1]
    return
  fi
  ((CURRENT > 2)) || [[ $PREFIX == -* ]] || _describe command commands
)",
                          function);
    }
    text += "  _arguments";
    for (const Option& option : command.options) {
      const std::string help = escaped(onOneLine(option.help), "[]:\\");
      for (const std::string& name : option.names) {
        const std::string value = fmt::format(
            ":{}:{}", escaped(option.isPositional() ? name : option.valueName, ":"), zshAction(option));
        text += " \\\n    " + zshQuoted(option.isPositional() ? (name.ends_with("...") ? "*" : "") + value
                                        : option.valueName.empty()
                                            ? fmt::format("{}[{}]", name, help)
                                            : fmt::format("*{}{}[{}]{}", name,
                                                          name.starts_with("--") ? "=" : "+", help, value));
      }
    }
    text += "\n}\n";
  });
  return text +
         "\nif [[ $funcstack[1] == _planverify ]]; then _planverify \"$@\"; else compdef _planverify "
         "planverify; fi\n";
}

std::string fishCompletion(const CommandHelp& program) {
  std::vector<std::string> paths;
  std::string text;
  const auto described = [](const std::string& help) {
    return fmt::format("-d '{}'", escaped(onOneLine(help), "'\\"));
  };
  forEachCommand(program, program.name, [&](const CommandHelp& command, const std::string& path) {
    paths.push_back(fmt::format("'{}'", path));
    const std::string start = fmt::format("complete -c planverify -n '__planverify_in {}'", path);
    for (const CommandHelp& inner : command.commands) {
      text += fmt::format("{} -n '__fish_is_nth_token {}' -a {} {}\n", start,
                          std::ranges::count(path, ' ') + 1, inner.name, described(inner.summary));
    }
    for (const Option& option : command.options) {
      const auto [words, files] = valuesOf(option);
      text += start;
      for (const std::string& name : option.names) {
        if (!option.isPositional())
          text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      }
      if (!option.valueName.empty() && !option.isPositional()) text += files ? " -r" : " -x";
      text += fmt::format("{} -a '{}' {}\n", files ? " -F" : "", words,
                          described(option.isPositional() ? "" : option.help));
    }
  });
  return fmt::format(R"sh(# Completion of planverify for fish.
function __planverify_in
    set -l path planverify
    for word in (commandline -opc)[2..-1]
        contains -- "$path $word" {}; or break
        set path "$path $word"
    end
    test "$path" = "$argv"
end
complete -c planverify -f
{})sh",
                     fmt::join(paths, " "), text);
}

}  // namespace

std::string manPageOf(const CommandHelp& program, std::string_view version, std::string_view exitStatus) {
  std::vector<std::string> synopses;
  std::string commands;
  forEachCommand(program, program.name, [&](const CommandHelp& command, const std::string& path) {
    if (command.commands.empty() || &command == &program) synopses.push_back(synopsisInRoff(command, path));
    if (command.commands.empty())
      commands += fmt::format(".SS \"{}\"\n{}\n{}", path, inRoff(command.summary), optionsInRoff(command));
  });
  std::string findings;
  for (const std::string_view kind : plans::kindNames())
    findings += fmt::format(".SS {}\n{}", inRoff(kind), proseInRoff(explanationOf(*plans::kindNamed(kind))));
  return fmt::format(R"(.TH PLANVERIFY 1 "" "{}" "User Commands"
.nh
.ad l
.SH NAME
planverify \- prove and time GPU collective plans
.SH SYNOPSIS
{}
.SH DESCRIPTION
{}
Every command takes \fB\-\-help\fR.
.SH OPTIONS
{}.SH COMMANDS
{}.SH FINDINGS
{}.SH "EXIT STATUS"
{}
.SH FILES
Under the installation's prefix, \fIshare/doc/planverify\fR holds the full manual, and
\fIshare/planverify\fR example plans and the JSON Schemas.
)",
                     version, fmt::join(synopses, "\n.br\n"), inRoff(program.summary), optionsInRoff(program),
                     commands, findings, inRoff(exitStatus));
}

std::string completionOf(const CommandHelp& program, Shell shell) {
  return shell == Shell::Bash  ? bashCompletion(program)
         : shell == Shell::Zsh ? zshCompletion(program)
                               : fishCompletion(program);
}

}  // namespace planverify::tools
