#include "tools/gate/check.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/counted.h"
#include "models/presets.h"
#include "models/text.h"
#include "models/text_file.h"
#include "tools/gate/check_report.h"
#include "tools/gate/child.h"
#include "tools/gate/excuses.h"
#include "tools/gate/judge.h"
#include "tools/gate/neighbours.h"
#include "tools/option_values.h"
#include "tools/output.h"
#include "tools/progress.h"
#include "tools/workers.h"

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;

/// A fault in one of the gate's own files, after which no plan is judged.
struct BadFile : std::invalid_argument {
  BadFile(Place where, const std::string& message)
      : std::invalid_argument(message), place(std::move(where)) {}
  Place place;
};

Place lineOf(const std::string& file, std::size_t line) { return {file, static_cast<std::uint32_t>(line)}; }

template <class Parse>
auto readFile(const std::string& file, Parse parse) {
  try {
    return parse(models::readTextFile(file, Bytes{64 * kMiB}));
  } catch (const models::LineError& error) {
    throw BadFile(lineOf(file, error.line), error.what());
  } catch (const std::invalid_argument& error) {
    const std::string message = error.what();
    throw BadFile({file}, message.substr(message.starts_with(file + ": ") ? file.size() + 2 : 0));
  }
}

bool has(const Digest& digest, std::string_view rule) {
  return std::ranges::any_of(digest.notices, [&](const Notice& notice) { return notice.rule == rule; });
}

ExitStatus statusFrom(const std::vector<Notice>& notices) {
  ExitStatus status = ExitStatus::Done;
  for (const Notice& notice : notices) {
    if (notice.fails()) status = worse(status, ruleNamed(notice.rule).status);
  }
  return status;
}

class Check {
 public:
  explicit Check(const CheckRequest& request)
      : request_(request), suite_{.file = request.suite, .isSuite = true} {}

  ExitStatus run() {
    try {
      load();
      findPlans();
    } catch (const BadFile& bad) {
      printDiagnostic(fmt::format("{}:{}: error: {}", bad.place.file, bad.place.line, bad.what()));
      add("invalid", Level::Error, bad.what(), bad.place);
      return report();
    }
    judgePlans();
    compareNeighbours(cases_);
    accept();
    findVanished();
    findIdleBudgets();
    for (Case& each : cases_) settle(each.digest);
    replay();
    if (request_.updatesBaseline) updateBaseline();
    return report();
  }

 private:
  Notice& add(const char* rule, Level level, const std::string& message, const Place& place) {
    return suite_.notices.emplace_back(Notice{rule, level, message, {place}, "", idOf(message)});
  }

  [[nodiscard]] std::vector<MatrixEntry>& matrix() { return gate_.suite.matrix; }
  [[nodiscard]] bool isChosen(const MatrixEntry& entry) const {
    return request_.entries.empty() || request_.entries.contains(entry.name);
  }

  void load() {
    gate_ = {readFile(request_.suite, parseSuite), request_.suite, fs::path(request_.suite).parent_path()};
    ownFiles_ = {gate_.file};
    acceptedFile_ = gate_.file;
    if (const auto& file = gate_.suite.acceptedFile) {
      ownFiles_.push_back(acceptedFile_ = gate_.pathOf(*file));
      gate_.suite.accepted = readFile(acceptedFile_, parseAccepted);
    }
    Names names;
    for (MatrixEntry& entry : matrix()) {
      names.push_back(entry.name);
      entry.threshold = request_.threshold.value_or(entry.threshold);
      loadMachine(entry);
    }
    for (const std::string& name : request_.entries) {
      if (std::ranges::count(names, name) == 0)
        throw std::invalid_argument(
            fmt::format("--entry: {} is not one of {}", models::inQuotes(name), listed(names)));
    }
    loadEarlierTimes();
  }

  void loadMachine(MatrixEntry& entry) {
    MachineChoice& machine = entry.examination.machine;
    if (std::ranges::count(models::presetNames(), models::lowerCase(*machine.topology)) == 0)
      ownFiles_.push_back(*(machine.topology = gate_.pathOf(*machine.topology)));
    try {
      if (isChosen(entry)) machine.printWarnings();
    } catch (const std::invalid_argument& error) {
      throw BadFile(lineOf(gate_.file, entry.line), error.what());
    }
  }

  void loadEarlierTimes() {
    baselineFile_ = request_.baseline;
    if (const auto& file = gate_.suite.baseline) {
      ownFiles_.push_back(gate_.pathOf(*file));
      if (!baselineFile_) baselineFile_ = ownFiles_.back();
    }
    if (request_.revision) {
      if (request_.baseline || request_.updatesBaseline)
        throw std::invalid_argument(
            "--against compares with git, not with a baseline file; give one or the other");
      gate_.revision.emplace(gate_.folder, *request_.revision);
    } else if (baselineFile_) {
      ownFiles_.push_back(*baselineFile_);
      if (fs::exists(*baselineFile_)) {
        (request_.updatesBaseline ? recorded_ : gate_.baseline) = readFile(*baselineFile_, parseBaseline);
      } else if (!request_.updatesBaseline) {
        throw BadFile(
            {gate_.file},
            fmt::format("there is no baseline {}; record one with planverify check --update-baseline",
                        *baselineFile_));
      }
    } else if (request_.updatesBaseline) {
      throw std::invalid_argument("--update-baseline needs a file; add baseline: baseline.json to the suite");
    }
  }

  /// The gate's own files and reports are JSON or XML too, and may lie among the plans.
  [[nodiscard]] bool isOwnFile(const std::string& plan) const {
    const auto isIt = [file = gate_.folder / plan](const fs::path& own) {
      std::error_code absent;
      return own.filename() == file.filename() && fs::equivalent(own, file, absent);
    };
    return std::ranges::any_of(ownFiles_, isIt) ||
           std::ranges::any_of(request_.reportFiles,
                               [&](const ReportTarget& target) { return isIt(*target.file); });
  }

  void findPlans() {
    for (std::size_t index = 0; index < matrix().size(); ++index) {
      const MatrixEntry& entry = matrix()[index];
      if (!isChosen(entry)) continue;
      std::set<std::string> found;
      for (const Glob& glob : entry.plans) {
        if (!glob.excludes) found.merge(plansOf(glob));
      }
      const std::size_t named = found.size();
      if (std::erase_if(found, [&](const std::string& plan) { return !selects(entry.plans, plan); }) ==
              named &&
          named > 0)
        add("no-match", Level::Error, "the patterns exclude every plan that they name",
            lineOf(gate_.file, entry.plans.back().line));
      for (const std::string& plan : found) entriesByPlan_[plan].push_back(index);
    }
  }

  std::set<std::string> plansOf(const Glob& glob) {
    const auto [known, isNew] = matches_.try_emplace({glob.line, glob.text});
    if (!isNew) return known->second;
    try {
      for (const std::string& plan : glob.filesIn(gate_.folder)) {
        if (!isOwnFile(plan)) known->second.insert(plan);
      }
    } catch (const fs::filesystem_error& error) {
      throw BadFile(lineOf(gate_.file, glob.line),
                    fmt::format("cannot list {}: {}", error.path1().native(), error.code().message()));
    }
    if (known->second.empty()) {
      add("no-match", Level::Error, fmt::format("{} matches no plan", models::inQuotes(glob.text)),
          lineOf(gate_.file, glob.line))
          .remark("help",
                  "patterns are relative to the suite's folder, and ** matches any number of folders");
    }
    return known->second;
  }

  /// After a crash each entry is tried alone, so that only the one at fault is lost.
  [[nodiscard]] std::string judgeApart(const std::string& plan,
                                       const std::vector<std::size_t>& entries) const {
    ChildResult result = runInChild([&] { return pack(judge(gate_, plan, entries)); });
    if (!result.failure) return std::move(result.output);
    if (entries.size() == 1) {
      const std::string why =
          fmt::format("the check failed: {}; if memory did not run out, please report it with this plan",
                      *result.failure);
      return pack({invalidCase(gate_, plan, entries.front(), {why})});
    }
    std::vector<Case> cases;
    cases.reserve(entries.size());
    for (const std::size_t entry : entries)
      cases.push_back(std::move(unpack(judgeApart(plan, {entry})).front()));
    return pack(cases);
  }

  void judgePlans() {
    // The largest go first, so that no core is left alone with one at the end.
    std::vector<std::pair<std::uintmax_t, std::string>> queue;
    for (const auto& [plan, entries] : entriesByPlan_) {
      if (request_.page) gate_.casesOnPage += entries.size();
      std::error_code unreadable;
      queue.emplace_back(fs::file_size(gate_.folder / plan, unreadable), plan);
    }
    std::ranges::sort(queue, std::greater{});
    const auto task = [&](std::size_t i) {
      return judgeApart(queue[i].second, entriesByPlan_.at(queue[i].second));
    };
    for (const std::string& result : runOnAllCores(queue.size(), request_.jobs, "plans", task))
      std::ranges::move(unpack(result), std::back_inserter(cases_));
    std::ranges::sort(cases_, {}, [](const Case& each) { return std::tie(each.entry, each.plan); });
    for (Case& each : cases_) {
      each.digest.entry = matrix()[each.entry].name;
      each.digest.required = matrix()[each.entry].required;
    }
  }

  void accept() {
    const std::vector<const AcceptedFinding*> unused = excuse(cases_, gate_.suite.accepted, acceptedFile_);
    if (!request_.entries.empty() || has(suite_, "no-match")) return;  // Its plan may not have been judged.
    for (const AcceptedFinding* each : unused) {
      if (each->kind == "slowdown" && !gate_.revision && !gate_.baseline) continue;
      add("stale", Level::Warning,
          fmt::format("the accepted {} {} no longer occurs in {}", each->kind, each->id, each->plan),
          lineOf(acceptedFile_, each->line))
          .remark("help", ruleNamed("stale").help);
    }
  }

  [[nodiscard]] const MatrixEntry* entryKeyed(const std::string& key) {
    const auto entry =
        std::ranges::find(matrix(), key, [](const MatrixEntry& each) { return keyOf(each.name); });
    return entry == matrix().end() ? nullptr : &*entry;
  }

  void findVanished() {
    if (has(suite_, "no-match")) return;  // It would only say the same of each plan.
    if (gate_.revision) {
      for (const std::string& file : gate_.revision->files()) {
        const auto names = [&](const MatrixEntry& entry) {
          return isChosen(entry) && selects(entry.plans, file);
        };
        const auto entry = std::ranges::find_if(matrix(), names);
        if (entry == matrix().end() || fs::exists(fs::symlink_status(gate_.folder / file))) continue;
        add("vanished", Level::Warning,
            fmt::format("{} was a plan at {}, and is gone", gate_.pathOf(file), gate_.revision->name()),
            lineOf(gate_.file, entry->plans.front().line));
      }
    }
    if (!gate_.baseline) return;
    std::set<std::pair<std::string, std::string>> judged;
    for (const Case& each : cases_) judged.emplace(keyOf(each.plan), keyOf(each.digest.entry));
    for (const auto& [key, record] : gate_.baseline->records) {
      const MatrixEntry* const entry = entryKeyed(key.second);
      if (judged.contains(key) || (entry != nullptr && !isChosen(*entry))) continue;
      add("vanished", entry == nullptr || entry->required ? Level::Error : Level::Warning,
          fmt::format("the baseline has {} on {}, and the suite no longer does", key.first, key.second),
          lineOf(*baselineFile_, record.line))
          .remark("help", "restore it, or run planverify check --update-baseline");
    }
  }

  void findIdleBudgets() {
    if (!request_.entries.empty()) return;  // It may be for another entry's plans.
    std::set<std::size_t> applied;
    for (const Case& each : cases_) {
      applied.insert(each.budgetsApplied.begin(), each.budgetsApplied.end());
      if (!each.times.empty() || statusFrom(each.digest.notices) == ExitStatus::Done) continue;
      for (const Budget& budget : matrix()[each.entry].budgets) {
        if (budget.covers(each.plan)) applied.insert(budget.number);  // The case fails for its own reason.
      }
    }
    for (const MatrixEntry& entry : matrix()) {
      for (const Budget& budget : entry.budgets) {
        if (!applied.insert(budget.number).second) continue;
        add("no-match", Level::Error, "the budget applies to no plan and size",
            lineOf(gate_.file, budget.line))
            .remark("help",
                    "its patterns must match a plan's whole path from the suite, and the plan must admit its "
                    "sizes");
      }
    }
  }

  /// Gives the notices the suite's levels, and the digest the status that they add up to.
  void settle(Digest& digest) const {
    const auto& levels = gate_.suite.levels;
    std::erase_if(digest.notices, [&](const Notice& notice) {
      return levels.contains(notice.rule) && !levels.at(notice.rule);
    });
    for (Notice& notice : digest.notices) {
      if (levels.contains(notice.rule)) notice.level = *levels.at(notice.rule);
    }
    digest.status = statusFrom(digest.notices);
  }

  /// One at a time, since a replay takes the whole machine. A plan that may hang or race is not run.
  void replay() {
    const auto wantsReplay = [&](const Case& each) { return matrix()[each.entry].replay.has_value(); };
    Progress progress(std::ranges::count_if(cases_, wantsReplay), "replays");
    for (Case& each : cases_) {
      if (!wantsReplay(each)) continue;
      const ReplayStep& step = *matrix()[each.entry].replay;
      std::vector<Notice>& notices = each.digest.notices;
      const bool isUnsafe = isUnproved(each);
      const ChildResult result = isUnsafe ? ChildResult{"", "the plan is not proved"}
                                          : runInChild([&] { return pack({replayOf(gate_, each)}); });
      const Level ifNotRun = step.required && !isUnsafe ? Level::Error : Level::Warning;
      if (result.failure) {
        const std::string message =
            fmt::format("not replayed on {}: {}", step.options.backend.name, *result.failure);
        notices.push_back({"not-replayed", ifNotRun, message, {{each.report.file}}, "", idOf(message)});
      } else {
        const Case replayed = std::move(unpack(result.output).front());
        each.report.replay = replayed.report.replay;
        each.report.findings.insert(each.report.findings.begin(), replayed.report.findings.begin(),
                                    replayed.report.findings.end());
        each.digest.verdict = *each.report.verdict();
        each.digest.account += replayed.digest.account;
        for (const Notice& notice : replayed.digest.notices)
          notices.emplace_back(notice).level = notice.rule == "not-replayed" ? ifNotRun : notice.level;
      }
      settle(each.digest);
      progress.advance();
    }
  }

  static bool isUnproved(const Case& each) {
    return std::ranges::any_of(each.digest.notices, [](const Notice& notice) {
      return notice.fails() &&
             (plans::kindNamed(notice.rule) || notice.rule == "invalid" || notice.rule == "undecided");
    });
  }

  /// A required case that is not proved keeps its old times, as does an entry that was not run.
  void updateBaseline() {
    if (has(suite_, "no-match"))
      return printDiagnostic("planverify: the baseline was not written, since the suite has errors");
    Baseline baseline{PLANVERIFY_VERSION};
    const Baseline old = recorded_.value_or(Baseline());
    for (const auto& [key, record] : old.records) {
      if (const MatrixEntry* entry = entryKeyed(key.second); entry != nullptr && !isChosen(*entry))
        baseline.records[key] = record;
    }
    for (const Case& each : cases_) {
      const std::pair key{keyOf(each.plan), keyOf(each.digest.entry)};
      if (each.digest.required && isUnproved(each)) {
        if (old.records.contains(key)) baseline.records[key] = old.records.at(key);
      } else if (!each.times.empty()) {
        baseline.records[key].times = each.times;
      }
    }
    writeFile(*baselineFile_, [&](const Sink& sink) { sink(writeBaseline(baseline)); });
    printDiagnostic(fmt::format("planverify: wrote the times of {} to {}",
                                counted(baseline.records.size(), "case"), *baselineFile_));
  }

  ExitStatus report() {
    settle(suite_);
    suite_.verdict = outcomeOf(suite_.status);
    return reportCheck(request_, gate_, cases_, suite_);
  }

  const CheckRequest& request_;
  Gate gate_;
  Digest suite_;
  std::string acceptedFile_;
  std::optional<std::string> baselineFile_;
  std::optional<Baseline> recorded_;  ///< The baseline that is being replaced.
  std::vector<fs::path> ownFiles_;
  std::map<std::pair<std::size_t, std::string>, std::set<std::string>> matches_;  ///< By line and pattern.
  std::map<std::string, std::vector<std::size_t>> entriesByPlan_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<OptionSpec> optionsOf(CheckRequest& request) {
  using Text = const std::string&;
  return {
      {"--against", "REVISION", "Compare times with the plans at this git revision, not with a baseline",
       [&](Text typed) { request.revision = typed; }},
      {"--baseline", "FILE", "Compare times with this file (default: the suite's)",
       [&](Text typed) { request.baseline = typed; }},
      {"--update-baseline", "", "Write the times to the baseline, and compare nothing",
       [&](Text) { request.updatesBaseline = true; }},
      {"--threshold", "PCT", "Fail a plan that is slower by more, such as 2% (default: the suite's, or 5%)",
       [&](Text typed) { request.threshold = parseThreshold(typed); }},
      {"--entry", "NAME", "Check only this entry of the matrix; can be repeated",
       [&](Text typed) { request.entries.insert(typed); }},
      {"-j,--jobs", "N", "Plans at a time (default: one for each core)",
       [&](Text typed) { request.jobs = parseCount(typed, 1, 1024); }}};
}

ExitStatus run(const CheckRequest& request) { return Check(request).run(); }

}  // namespace planverify::tools
