#include "tools/gate/suite.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "models/document.h"
#include "models/text_file.h"
#include "tools/option_values.h"
#include "tools/output.h"

namespace planverify::tools {
namespace {

using models::Entry;
using models::inQuotes;
using Type = Entry::Type;
using Text = const std::string&;

constexpr int kSchema = 1;
constexpr double kDefaultThreshold = 0.05;
constexpr std::size_t kMostEntries = 1024;
constexpr std::string_view kDefaultSizes = "1K,4K,16K,64K,256K,1M,4M,16M,64M,256M,1G";

Names joined(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Names settingKeys() {
  return {"plans", "topology", "base", "nodes",   "runtime", "collective", "sizes",    "dtype", "mapping",
          "group", "allow",    "deny", "timeout", "budgets", "threshold",  "required", "replay"};
}

Entry parseVersioned(std::string_view text, std::string_view what, const Names& keys) {
  const std::string clean = models::cleaned(text);
  Entry file = models::parseYaml(clean);
  if (file.find("schema") == nullptr)
    file.fail(fmt::format("{} states its version; start it with schema: {}", what, kSchema));
  if (const Entry& schema = file.at("schema"); models::toNumber<double>(schema.text()) != kSchema) {
    schema.fail(fmt::format("this planverify reads schema {}, not {}; use a version that does", kSchema,
                            inQuotes(schema.text())));
  }
  file.allowOnly(joined({"schema", "$schema"}, keys));
  const std::vector<std::string_view> lines = models::split(clean, '\n');
  for (std::size_t i = file.children.back().line; i < lines.size(); ++i) {
    if (lines[i].starts_with("---"))
      throw models::LineError(i + 1, "a second document would be ignored; delete this line");
  }
  return file;
}

template <class Parse>
auto parsed(const Entry& entry, Parse parse) {
  return entry.here([&] { return parse(entry.text()); });
}

/// A single value counts as a list of one.
std::span<const Entry> itemsOf(const Entry& entry) {
  if (entry.type != Type::List) return {&entry, 1};
  if (entry.children.empty())
    entry.fail(fmt::format("the list {} is empty; fill it or delete it", inQuotes(entry.key)));
  return entry.children;
}

std::string nonEmpty(const Entry& entry) {
  if (models::trimmed(entry.text()).empty())
    entry.fail(fmt::format("{} is empty; fill it in", inQuotes(entry.key)));
  return entry.text();
}

bool parseBoolean(Text typed) { return positionOf(typed, {"false", "true", "no", "yes"}) % 2 == 1; }

std::vector<Bytes> readSizes(const Entry& entry) {
  std::set<Bytes> sizes;
  for (const Entry& item : itemsOf(entry)) {
    for (const Bytes size : parsed(item, parseSizes)) sizes.insert(size);
  }
  return {sizes.begin(), sizes.end()};
}

std::vector<Glob> readGlobs(const Entry& entry) {
  std::vector<Glob> globs;
  for (const Entry& item : itemsOf(entry))
    globs.push_back(parsed(item, [&](Text typed) { return Glob(typed, item.line); }));
  if (globs.front().excludes) entry.fail("the first pattern excludes; name the plans to include before it");
  return globs;
}

std::set<plans::Kind> readKinds(const Entry& entry, const Names& names) {
  std::set<plans::Kind> kinds;
  for (const Entry& item : itemsOf(entry))
    kinds.insert(
        *plans::kindNamed(names[parsed(item, [&](Text typed) { return positionOf(typed, names); })]));
  return kinds;
}

std::vector<plans::Runtime> readRuntimes(const Entry& entry) {
  std::vector<plans::Runtime> runtimes;
  for (const Entry& item : itemsOf(entry)) {
    const plans::Runtime runtime = parsed(item, plans::runtimeNamed);
    for (const plans::Runtime& other : runtimes) {
      if (other.format != runtime.format && !other.isIdeal && !runtime.isIdeal) continue;
      item.fail(fmt::format("{} and {} read the same plans; give each an entry of its own", other.name,
                            runtime.name));
    }
    runtimes.push_back(runtime);
  }
  return runtimes;
}

Budget readBudget(const Entry& entry, std::size_t number) {
  entry.allowOnly(Names{"plans", "sizes", "max_time", "min_busbw"});
  Budget budget{number, entry.line};
  if (const Entry* plans = entry.find("plans")) budget.plans = readGlobs(*plans);
  if (const Entry* sizes = entry.find("sizes")) budget.sizes = readSizes(*sizes);
  if (const Entry* time = entry.find("max_time")) budget.longest = parsed(*time, parseDuration);
  if (const Entry* rate = entry.find("min_busbw")) budget.leastBusBandwidth = parsed(*rate, parseRate);
  if (!budget.longest && !budget.leastBusBandwidth)
    entry.fail("the budget sets no limit; add max_time or min_busbw");
  return budget;
}

/// Most keys are the options of `replay`.
std::optional<ReplayStep> readReplay(const Entry& entry, const ElementType& element) {
  if (entry.type == Type::Text && entry.value == "none") return std::nullopt;
  ReplayStep step;
  const std::vector<OptionSpec> options = optionsOf(step.options);
  const auto take = [&](std::string name, const Entry& value) {
    std::ranges::replace(name, '_', '-');
    parsed(value, std::ranges::find(options, "--" + name, &OptionSpec::name)->take);
  };
  take("dtype", {.line = entry.line, .value = std::string(element.name)});
  take("backend", entry.type == Type::Map ? entry.at("backend") : entry);
  if (entry.type != Type::Map) return step;
  entry.allowOnly(Names{"backend", "required", "sizes", "dtype", "op", "launches", "watchdog", "max_error"});
  for (const Entry& child : entry.children) {
    if (child.key == "required") {
      step.required = parsed(child, parseBoolean);
    } else if (child.key == "sizes") {
      step.sizes = readSizes(child);
    } else {
      take(child.key, child);
    }
  }
  return step;
}

/// What an item of the matrix leaves out, it takes from the top of the file.
class MatrixReader {
 public:
  explicit MatrixReader(const Entry& file) : file_(file), shared_(budgetsOf(file)) {}

  void add(const Entry& item) {
    item_ = &item;
    MatrixEntry entry{.line = item.line, .plans = readGlobs(need("plans")), .budgets = shared_};
    if (&item != &file_) std::ranges::move(budgetsOf(item), std::back_inserter(entry.budgets));
    entry.examination = readExamination();
    if (const Entry* runtime = find("runtime")) entry.runtimes = readRuntimes(*runtime);
    entry.threshold = kDefaultThreshold;
    set("threshold", entry.threshold, parseThreshold);
    set("required", entry.required, parseBoolean);
    if (const Entry* replay = find("replay"))
      entry.replay = readReplay(*replay, entry.examination.timing->element);

    const std::span<const Entry> topologies = itemsOf(need("topology"));
    for (const Entry& topology : topologies) {
      // Copies of a MachineChoice share what they load.
      MachineChoice& machine = entry.examination.machine = MachineChoice();
      machine.topology = nonEmpty(topology);
      set("base", machine.base, [](Text typed) { return typed; });
      set("nodes", machine.nodes,
          [](Text typed) { return parseCount(typed, 1, models::Topology::kMostNodes); });
      entry.line = topology.line;
      entry.name = nameOf(entry, topologies.size() > 1);
      if (std::ranges::count(matrix, entry.name, &MatrixEntry::name) > 0)
        item.fail(fmt::format("two entries are called {}; give this one a name", inQuotes(entry.name)));
      if (matrix.size() == kMostEntries)
        item.fail(fmt::format("the matrix is over the limit of {} entries; split the suite", kMostEntries));
      matrix.push_back(entry);
    }
  }

  std::vector<MatrixEntry> matrix;

 private:
  [[nodiscard]] const Entry* find(std::string_view key) const {
    const Entry* const own = item_->find(key);
    return own != nullptr ? own : file_.find(key);
  }
  [[nodiscard]] const Entry& need(std::string_view key) const {
    return find(key) ? *find(key) : item_->at(key);
  }

  template <class Value, class Parse>
  void set(std::string_view key, Value& value, Parse parse) const {
    if (const Entry* entry = find(key)) value = parsed(*entry, parse);
  }

  std::vector<Budget> budgetsOf(const Entry& map) {
    std::vector<Budget> budgets;
    if (const Entry* list = map.find("budgets")) {
      for (const Entry& item : itemsOf(*list)) budgets.push_back(readBudget(item, budgetCount_++));
    }
    return budgets;
  }

  [[nodiscard]] Examination readExamination() const {
    Examination examination{.sizes = find("sizes") ? readSizes(*find("sizes")) : parseSizes(kDefaultSizes),
                            .proof = ProofRequest{},
                            .timing = TimingRequest{}};
    set("collective", examination.lowering.collective, parseCollective);
    set("timeout", examination.proof->timeout, parseTimeout);
    if (const Entry* allow = find("allow"))
      examination.proof->allowed = readKinds(*allow, {"weak-order", "launch"});
    if (const Entry* deny = find("deny")) examination.proof->denied = readKinds(*deny, plans::kindNames());
    set("dtype", examination.timing->element, parseElementType);
    const auto whatIf = std::make_shared<WhatIf>();
    if (find("mapping") || find("group")) {
      whatIf->mapping = parsed(need("mapping"), models::parseMapping);
      whatIf->group = parsed(need("group"), models::parseParallelism);
    }
    examination.timing->whatIf = whatIf;
    return examination;
  }

  [[nodiscard]] std::string nameOf(const MatrixEntry& entry, bool isOneOfSeveral) const {
    const std::string& topology = *entry.examination.machine.topology;
    if (const Entry* name = item_->find("name"))
      return nonEmpty(*name) + (isOneOfSeveral ? " " + topology : "");
    std::string name = topology;
    for (const plans::Runtime& runtime : entry.runtimes) name += fmt::format(" {}", runtime.name);
    if (find("mapping")) name += fmt::format(" {} {}", need("mapping").text(), need("group").text());
    return name;
  }

  const Entry& file_;
  const Entry* item_ = nullptr;
  std::size_t budgetCount_ = 0;
  std::vector<Budget> shared_;
};

Names acceptableRules() { return joined(plans::kindNames(), {"slowdown", "gap", "overlap", "same-name"}); }

std::vector<AcceptedFinding> readAccepted(const Entry& list) {
  std::vector<AcceptedFinding> all;
  std::set<std::array<std::string, 3>> known;
  const Names rules = acceptableRules();
  for (const Entry& item : list.childrenOf(Type::List)) {
    item.allowOnly(Names{"plan", "kind", "id", "count", "reason"});
    AcceptedFinding accepted{
        .line = item.line,
        .plan = keyOf(std::filesystem::path(nonEmpty(item.at("plan"))).lexically_normal().native()),
        .kind =
            std::string(rules[parsed(item.at("kind"), [&](Text typed) { return positionOf(typed, rules); })]),
        .id = item.at("id").text(),
        .reason = nonEmpty(item.at("reason"))};
    if (accepted.id.size() != 8 || accepted.id.find_first_not_of("0123456789abcdef") != std::string::npos)
      item.at("id").fail(fmt::format("{} is no id; copy the line that check prints under the finding",
                                     inQuotes(accepted.id)));
    if (const Entry* count = item.find("count"))
      accepted.count = parsed(*count, [](Text typed) { return parseCount(typed, 1, SIZE_MAX); });
    if (!known.insert({accepted.plan, accepted.kind, accepted.id}).second)
      item.fail("this finding is accepted twice; keep one");
    all.push_back(std::move(accepted));
  }
  return all;
}

Times readTimes(const Entry& entry) {
  constexpr double kLongest = 1e11;  // Over the day at which the simulator stops.
  Times times;
  for (const Entry& time : entry.childrenOf(Type::Map)) {
    const double microseconds = models::toNumber<double>(time.text()).value_or(0);
    if (!(microseconds >= 0.001 && microseconds < kLongest))
      time.fail(
          fmt::format("{} is no time in microseconds; restore the file, or delete it and record it again",
                      inQuotes(time.text())));
    const std::chrono::nanoseconds exact(std::llround(microseconds * 1000));
    if (!times.emplace(time.here([&] { return parseBytes(time.key); }), exact).second)
      time.fail("this size is given twice; keep one");
  }
  return times;
}

std::string block(const std::vector<std::string>& items, std::size_t depth) {
  if (items.empty()) return "{}";
  const std::string indent(2 * depth, ' ');
  return fmt::format("{{\n  {0}{1}\n{0}}}", indent, fmt::join(items, ",\n  " + indent));
}

}  // namespace

Suite parseSuite(std::string_view text) {
  const Entry file =
      parseVersioned(text, "a suite", joined({"matrix", "baseline", "accept", "rules"}, settingKeys()));
  MatrixReader reader(file);
  if (const Entry* matrix = file.find("matrix")) {
    for (const Entry& item : itemsOf(*matrix)) {
      item.allowOnly(joined({"name"}, settingKeys()));
      reader.add(item);
    }
  } else {
    reader.add(file);
  }
  Suite suite{std::move(reader.matrix)};
  if (const Entry* baseline = file.find("baseline")) suite.baseline = nonEmpty(*baseline);
  if (const Entry* accept = file.find("accept")) {
    if (accept->type == Type::Text && !accept->value.empty()) {
      suite.acceptedFile = accept->value;
    } else {
      suite.accepted = readAccepted(*accept);
    }
  }
  if (const Entry* rules = file.find("rules")) {
    rules->allowOnly(Names{"gap", "overlap", "same-name", "stale", "vanished", "no-baseline", "speedup"});
    for (const Entry& rule : rules->children) {
      const std::size_t level = parsed(rule, [](Text typed) {
        return positionOf(typed, {"error", "warning", "note", "ignore"});
      });
      suite.levels[rule.key] =
          level > indexOf(Level::Note) ? std::nullopt : std::optional(idAt<Level>(level));
    }
  }
  return suite;
}

std::vector<AcceptedFinding> parseAccepted(std::string_view text) {
  return readAccepted(parseVersioned(text, "a file of accepted findings", {"accept"}).at("accept"));
}

Baseline parseBaseline(std::string_view text) {
  const Entry file = parseVersioned(text, "a baseline", {"planverify", "times_us"});
  Baseline baseline{file.at("planverify").text()};
  for (const Entry& plan : file.at("times_us").childrenOf(Type::Map)) {
    for (const Entry& entry : plan.childrenOf(Type::Map))
      baseline.records[{keyOf(plan.key), keyOf(entry.key)}] = {entry.line, readTimes(entry)};
  }
  return baseline;
}

std::string writeBaseline(const Baseline& baseline) {
  std::map<std::string, std::vector<std::string>> entriesByPlan;
  for (const auto& [key, record] : baseline.records) {
    std::vector<std::string> times;
    for (const auto& [size, time] : record.times)
      times.push_back(
          fmt::format("\"{}\": {:.3f}", size.count, std::chrono::duration<double, std::micro>(time).count()));
    entriesByPlan[key.first].push_back(
        fmt::format("{}: {}", models::jsonString(key.second), block(times, 3)));
  }
  std::vector<std::string> plans;
  plans.reserve(entriesByPlan.size());
  for (const auto& [plan, entries] : entriesByPlan)
    plans.push_back(fmt::format("{}: {}", models::jsonString(plan), block(entries, 2)));
  return block(
             {fmt::format("\"schema\": {}", kSchema),
              "\"planverify\": " + models::jsonString(baseline.version), "\"times_us\": " + block(plans, 1)},
             0) +
         '\n';
}

std::string writeAccepted(const AcceptedFinding& accepted) {
  return fmt::format(R"(- {{plan: {}, kind: {}, id: "{}",{} reason: ""}})", models::jsonString(accepted.plan),
                     accepted.kind, accepted.id,
                     accepted.count > 1 ? fmt::format(" count: {},", accepted.count) : "");
}

std::string keyOf(std::string_view name) { return printable(name); }

bool isAcceptable(std::string_view rule) { return std::ranges::count(acceptableRules(), rule) > 0; }

double parseThreshold(std::string_view typed) {
  const bool hasSign = typed.ends_with('%');
  const double percent =
      models::toNumber<double>(models::trimmed(typed.substr(0, typed.size() - 1))).value_or(-1);
  if (!hasSign || !std::isfinite(percent) || percent < 0)
    throw std::invalid_argument(inQuotes(typed) + " is not a percentage; write it as 5%");
  return percent / 100;
}

}  // namespace planverify::tools
