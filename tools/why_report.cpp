#include "tools/why_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "tools/output.h"

namespace planverify::tools {
namespace {

using Json = nlohmann::ordered_json;
using sim::Cost;
using sim::kCostNames;

constexpr std::size_t kOpsShown = 10;

Duration totalOf(const sim::Costs& costs) { return std::accumulate(costs.begin(), costs.end(), Duration{}); }
double ratio(Duration a, Duration b) { return inMicroseconds(a) / inMicroseconds(b); }

std::string describePath(const std::vector<sim::CriticalOp>& path, const Subject& subject) {
  std::vector<const sim::CriticalOp*> shown;
  shown.reserve(path.size());
  for (const sim::CriticalOp& op : path) shown.push_back(&op);
  std::ranges::stable_sort(shown, std::greater{},
                           [](const sim::CriticalOp* op) { return totalOf(op->costs); });
  shown.resize(std::min(shown.size(), kOpsShown));
  std::ranges::sort(shown);
  std::string text = fmt::format("    {:>7} {:>5} {:>5} {:>4}  {:12}{:>11}{:>11}{:>11}\n", "line", "rank",
                                 "block", "op", "", "latency", "waiting", "bytes");
  for (const sim::CriticalOp* op : shown) {
    const plans::Site& site = op->site;
    text += fmt::format("    {:7} {:5} {:5} {:4}  {:12}", subject.source->position(site.offset).line,
                        site.rank, site.block, site.op, site.name);
    for (const Cost cost : {Cost::Latency, Cost::Waiting, Cost::Bytes})
      text += fmt::format(" {:10.2f}", inMicroseconds(op->costs.at(indexOf(cost))));
    text += '\n';
  }
  if (shown.size() < path.size())
    text += fmt::format("    ... and {} shorter ops; --format json lists them\n", path.size() - shown.size());
  return text;
}

std::string describeLoads(const std::vector<sim::Load>& loads) {
  std::string text;
  std::vector<std::string_view> described;
  for (const sim::Load& busiest : loads) {
    if (std::ranges::count(described, busiest.resourceClass) > 0) continue;
    described.push_back(busiest.resourceClass);
    double count = 0;
    double shares = 0;
    for (const sim::Load& load : loads) {
      count += load.resourceClass == busiest.resourceClass ? 1 : 0;
      shares += load.resourceClass == busiest.resourceClass ? load.share : 0;
    }
    text +=
        fmt::format("    {:12}{:4.0f}% on {}; {:.0f}% on average over the {} in use\n", busiest.resourceClass,
                    100 * busiest.share, printable(busiest.resource), 100 * shares / count, count);
  }
  return text;
}

void addCosts(Json& json, const sim::Costs& costs, Cost first) {
  for (std::size_t i = indexOf(first); i < costs.size(); ++i)
    json[fmt::format("{}_us", kCostNames.at(i))] = inMicroseconds(costs.at(i));
}

std::string whyAsText(const TimingRow& row, const Subject& subject) {
  const sim::Explanation& why = *row.why;
  const sim::Timing& timing = row.timing;
  std::string text =
      fmt::format("\n# Why {} takes {:.2f} us\n", toString(timing.size), inMicroseconds(timing.time));
  text += fmt::format("  bound: {:.2f} times the {:.2f} us of the launch and {}\n",
                      ratio(timing.time, timing.bound), inMicroseconds(timing.bound),
                      printable(timing.bottleneck.empty() ? "no bytes" : timing.bottleneck));
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < kCostNames.size(); ++i)
    parts.push_back(fmt::format("{} {:.2f}", kCostNames.at(i), inMicroseconds(why.costs.at(i))));
  text += fmt::format(
      "  critical path (us): {}{}\n", fmt::join(parts, ", "),
      why.recordedSize == timing.size ? "" : "; stretched from a launch of " + toString(why.recordedSize));
  text += describePath(why.path, subject);
  if (why.loads.empty()) return text;
  parts.clear();
  for (const sim::Gain& gain : why.gains)
    parts.push_back(fmt::format("{} {:.2f}x", gain.resourceClass, ratio(timing.time, gain.time)));
  return text + fmt::format("  load:\n{}  speed-up from doubling the rate of every: {}\n",
                            describeLoads(why.loads), fmt::join(parts, ", "));
}

Json whyAsJson(const TimingRow& row, const Subject& subject) {
  const sim::Explanation& why = *row.why;
  Json json{{"over_bound", ratio(row.timing.time, row.timing.bound)},
            {"recorded_bytes", why.recordedSize.count}};
  addCosts(json, why.costs, Cost::Launch);
  for (const char* list : {"critical_path", "loads", "doubling"}) json[list] = Json::array();
  for (const auto& [site, costs] : why.path) {
    Json entry{{"line", subject.source->position(site.offset).line},
               {"rank", site.rank},
               {"block", site.block},
               {"op", site.op},
               {"name", site.name}};
    if (site.bodyOp >= 0) entry["body_op"] = site.bodyOp;
    addCosts(entry, costs, Cost::Latency);
    json["critical_path"].push_back(std::move(entry));
  }
  for (const sim::Load& load : why.loads)
    json["loads"].push_back({{"resource", load.resource},
                             {"class", load.resourceClass},
                             {"bytes", load.bytes},
                             {"share", load.share}});
  for (const sim::Gain& gain : why.gains)
    json["doubling"].push_back({{"class", gain.resourceClass},
                                {"time_us", inMicroseconds(gain.time)},
                                {"speedup", ratio(row.timing.time, gain.time)}});
  return json;
}

}  // namespace

std::string describeWhy(const Prediction& prediction, const Subject& subject) {
  std::vector<std::string> bottlenecks;
  std::string_view previous;
  std::string text;
  for (const TimingRow& row : prediction.rows) {
    if (row.why) text += whyAsText(row, subject);
    if (row.timing.bottleneck == std::exchange(previous, row.timing.bottleneck) || previous.empty()) continue;
    bottlenecks.push_back(bottlenecks.empty()
                              ? row.timing.bottleneck
                              : fmt::format("from {} {}", toString(row.timing.size), previous));
  }
  if (!text.empty() || bottlenecks.empty() || prediction.scenarios.size() > 1) return text;
  return fmt::format("  bottleneck: {}; --why says more\n", fmt::join(bottlenecks, ", "));
}

void addWhy(Json& timings, const Prediction& prediction, const Subject& subject) {
  for (std::size_t i = 0; i < prediction.rows.size(); ++i) {
    const TimingRow& row = prediction.rows[i];
    if (!row.timing.bottleneck.empty()) timings[i]["bottleneck"] = row.timing.bottleneck;
    if (row.why) timings[i]["why"] = whyAsJson(row, subject);
  }
}

// Formats the text itself, since a trace can have millions of events. All names in it are the project's own.
void writeTrace(const std::filesystem::path& file, const sim::Timeline& timeline, const Subject& subject) {
  writeFile(file, [&](const Sink& sink) {
    fmt::memory_buffer text;
    const fmt::appender out(text);
    const auto flush = [&] {
      sink({text.data(), text.size()});
      text.clear();
    };
    const auto name = [&](std::string_view what, std::size_t process, std::size_t thread,
                          const std::string& words) {
      fmt::format_to(out, R"(,{}{{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":"{}"}}}})",
                     '\n', what, process, thread, words);
    };
    // Perfetto sets the number 0 aside, so the links are process 1 and the ranks follow.
    fmt::format_to(out,
                   R"({{"displayTimeUnit":"ns","otherData":{{"schema":1,"bytes":{}}},"traceEvents":[{})"
                   R"({{"ph":"M","name":"process_name","pid":1,"tid":0,"args":{{"name":"links"}}}})",
                   timeline.size.count, '\n');
    for (std::size_t rank = 0; rank < subject.ranks; ++rank)
      name("process", rank + 2, 0, fmt::format("rank {}", rank));
    std::size_t thread = subject.ranks + 1;
    for (const sim::Timeline::Track& track : timeline.tracks) {
      const std::size_t process = indexOf(track.rank) + std::size_t{2};
      name("thread", process, ++thread, track.name);
      for (const sim::Timeline::Span& span : track.spans) {
        // In whole nanoseconds, as Perfetto counts, so that rounding makes no spans overlap.
        const auto begin = std::chrono::round<std::chrono::nanoseconds>(span.begin);
        const auto end = std::chrono::round<std::chrono::nanoseconds>(span.end);
        const std::string_view cost = kCostNames.at(indexOf(span.cost));
        fmt::format_to(out, R"(,{}{{"ph":"X","cat":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"name":")",
                       '\n', cost, process, thread, inMicroseconds(begin), inMicroseconds(end - begin));
        if (span.cost == Cost::Launch) {
          fmt::format_to(out, R"(launch"}})");
        } else {
          fmt::format_to(out, R"({} {}","args":{{"op":{},"line":{}}}}})", span.site.name, cost, span.site.op,
                         subject.source->position(span.site.offset).line);
        }
      }
      flush();
    }
    for (const sim::Timeline::Link& link : timeline.links) {
      for (const auto& [time, rate] : link.rates) {
        fmt::format_to(out, R"(,{}{{"ph":"C","name":"{}","pid":1,"ts":{:.3f},"args":{{"GB/s":{:.6g}}}}})",
                       '\n', link.name, inMicroseconds(time), inGigabytesPerSecond(rate));
      }
      flush();
    }
    fmt::format_to(out, "\n]}}\n");
    flush();
  });
}

}  // namespace planverify::tools
