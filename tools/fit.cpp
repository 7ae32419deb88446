#include "tools/fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "models/machine_file.h"
#include "models/text.h"
#include "tools/json_document.h"
#include "tools/output.h"
#include "tools/progress.h"
#include "tools/report.h"

namespace planverify::tools {
namespace {

using Times = std::vector<Duration>;

/// The errors of some samples under one set of predictions.
struct Errors {
  double mean = 0;
  double worst = 0;  ///< Negative if predicted too fast.
  std::size_t worstSample = 0;
};

class Calibration {
 public:
  explicit Calibration(const FitRequest& request) : start_(request.machine.machine()) {
    const Progress progress("fitting " + start_.name);
    sim::FitOptions options = chooseParameters(request.parameters);
    TimingFiles timings = request.files;
    timings.nodes = request.machine.nodes;
    gathered_ = gatherEvidence(timings, start_);
    for (std::size_t i = 0; i < samples().size(); ++i)
      groups_[gathered_.groups[samples()[i].benchmark]].push_back(i);
    std::vector<std::string> files;
    for (const std::string& path : request.files.paths)
      files.push_back(std::filesystem::path(path).filename());
    options.source = fmt::format("{} timings in {}", samples().size(), fmt::join(files, ", "));

    Progress trials(Progress::kNoEnd, "machines tried");
    options.onStep = [&] { trials.advance(); };
    fitted_ = sim::fit(start_, gathered_.evidence, options);
    source_ = options.source;
    columns_ = {{"start", predict(start_, gathered_.evidence)},
                {"fitted", predict(fitted_, gathered_.evidence)}};
    if (request.folds)
      columns_.emplace_back("held_out", predictHeldOut(start_, gathered_.evidence, options, *request.folds));
  }

  [[nodiscard]] const models::Machine& fitted() const { return fitted_; }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const std::string& note : gathered_.notes) text += fmt::format("note: {}\n", printable(note));
    text += fmt::format("{}, against {}\n\n", printable(start_.name), printable(source_));
    const std::vector<models::Parameter> values = fittedValues();
    if (!values.empty()) text += fmt::format("{:26}{:>14}{:>14}\n", "parameter", "start", "fitted");
    for (const models::Parameter& value : values)
      text += fmt::format("{:26}{:>14}{:>14}\n", value.name, findParameter(start_, value.name)->value,
                          value.value);
    text += fmt::format("{}{:32}{:>6}", values.empty() ? "" : "\n", "mean absolute error", "rows");
    for (const auto& [name, times] : columns_)
      text += fmt::format("{:>10}", name == "held_out" ? "held out" : name);
    text += "   worst point\n";
    for (const auto& [group, members] : groups_) {
      text += fmt::format("{:32}{:6}", printable(group), members.size());
      for (const auto& [name, times] : columns_)
        text += fmt::format("{:9.1f}%", 100 * errorsOf(members, times).mean);
      const Errors last = errorsOf(members, columns_.back().second);
      text += fmt::format("   {:+.0f}%, {} at {}\n", 100 * last.worst, printable(planOf(last.worstSample)),
                          toString(samples()[last.worstSample].size));
    }
    return text;
  }

  [[nodiscard]] std::string json() const {
    Json json{{"topology", start_.name}, {"notes", gathered_.notes}, {"parameters", Json::array()}};
    for (const models::Parameter& value : fittedValues())
      json["parameters"].push_back({{"name", value.name},
                                    {"start", findParameter(start_, value.name)->value},
                                    {"fitted", value.value}});
    for (const auto& [group, members] : groups_) {
      Json entry{{"name", group}};
      for (const auto& [name, times] : columns_) {
        const Errors errors = errorsOf(members, times);
        entry[name] = {{"mean_error", errors.mean},
                       {"worst_error", errors.worst},
                       {"worst_plan", planOf(errors.worstSample)},
                       {"worst_bytes", samples()[errors.worstSample].size.count}};
      }
      for (const std::size_t i : members) {
        Json timing{{"plan", planOf(i)},
                    {"bytes", samples()[i].size.count},
                    {"measured_us", inMicroseconds(samples()[i].time)}};
        for (const auto& [name, times] : columns_) timing[name + "_us"] = inMicroseconds(times[i]);
        entry["timings"].push_back(std::move(timing));
      }
      json["groups"].push_back(std::move(entry));
    }
    return document(json);
  }

  /// Predicted against measured on the left; on the right the error, which logarithmic axes would hide.
  [[nodiscard]] std::string svg() const {
    constexpr double kSide = 300;
    constexpr double kTop = 40;
    constexpr std::array<double, 2> kLefts{70, 450};
    constexpr double kWidestError = 0.5;
    constexpr std::array kColours{"#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#555555"};
    const Times& times = columns_.back().second;
    const auto logOf = [](Duration time) { return std::log10(inMicroseconds(time)); };
    const auto [fastest, slowest] = std::ranges::minmax(samples(), {}, &sim::Sample::time);
    const auto low = static_cast<int>(std::floor(logOf(std::min(fastest.time, std::ranges::min(times)))));
    const auto high =
        static_cast<int>(std::floor(logOf(std::max(slowest.time, std::ranges::max(times))))) + 1;
    const auto along = [&](double log) { return kSide * (log - low) / (high - low); };
    const auto heightOf = [&](double error) {
      return kTop + kSide / 2 * (1 - std::clamp(error / kWidestError, -1.0, 1.0));
    };

    std::string svg = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {}" font-family="sans-serif" font-size="12">)"
        "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
        395 + 18 * groups_.size());
    const auto line = [&](double x1, double y1, double x2, double y2, const char* colour) {
      svg +=
          fmt::format("<path d=\"M{:.1f} {:.1f}L{:.1f} {:.1f}\" stroke=\"{}\"/>\n", x1, y1, x2, y2, colour);
    };
    const auto label = [&](double x, double y, const char* anchor, std::string_view words) {
      svg += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">)", x, y, anchor);
      for (const char c : printable(words))
        svg += c == '<' ? "&lt;" : c == '&' ? "&amp;" : c == '>' ? "&gt;" : std::string(1, c);
      svg += "</text>\n";
    };
    for (int decade = low; decade <= high; ++decade) {
      const std::string name = decade < 3 ? fmt::format("{:g} us", std::pow(10, decade))
                                          : fmt::format("{:g} ms", std::pow(10, decade - 3));
      for (const double left : kLefts) {
        line(left + along(decade), kTop, left + along(decade), kTop + kSide, "#ddd");
        if (high - low < 6 || (decade - low) % 2 == 0)
          label(left + along(decade), kTop + kSide + 16, "middle", name);
      }
      line(kLefts[0], kTop + kSide - along(decade), kLefts[0] + kSide, kTop + kSide - along(decade), "#ddd");
      label(kLefts[0] - 6, kTop + kSide - along(decade) + 4, "end", name);
    }
    for (int percent = -50; percent <= 50; percent += 10) {
      line(kLefts[1], heightOf(percent / 100.0), kLefts[1] + kSide, heightOf(percent / 100.0),
           percent == 0 ? "#333" : "#ddd");
      label(kLefts[1] - 6, heightOf(percent / 100.0) + 4, "end", fmt::format("{:+}%", percent));
    }
    line(kLefts[0], kTop + kSide, kLefts[0] + kSide, kTop, "#333");
    label(kLefts[0], 24, "start",
          fmt::format("{}: predicted time, {}", start_.name,
                      columns_.size() > 2 ? "held out of the fit" : "in the fit"));
    label(kLefts[1], 24, "start", "Error of the prediction");
    for (const double left : kLefts) label(left + kSide / 2, kTop + kSide + 34, "middle", "measured time");

    std::size_t number = 0;
    for (const auto& [group, members] : groups_) {
      const double legend = 395 + 18 * static_cast<double>(number);
      label(kLefts[0] + 12, legend + 4, "start", group);
      svg += fmt::format(
          R"(<path stroke="{}" stroke-width="5" stroke-linecap="round" opacity="0.7" d="M{} {}h0)",
          kColours.at(number++ % kColours.size()), kLefts[0], legend);
      for (const std::size_t i : members) {
        const double x = along(logOf(samples()[i].time));
        svg += fmt::format("M{:.1f} {:.1f}h0M{:.1f} {:.1f}h0", kLefts[0] + x,
                           kTop + kSide - along(logOf(times[i])), kLefts[1] + x, heightOf(errorOf(i, times)));
      }
      svg += "\"/>\n";
    }
    return svg + "</svg>\n";
  }

 private:
  sim::FitOptions chooseParameters(const std::vector<std::string>& asked) {
    sim::FitOptions options;
    if (asked.empty()) options.parameters = sim::fittableParameters(start_);
    for (const std::string& each : asked) {
      if (each == "none") continue;
      const std::size_t equals = each.find('=');
      const std::string& name = options.parameters.emplace_back(each.substr(0, equals));
      if (equals == std::string::npos) continue;
      for (const std::string_view tied : models::split(name, '+'))
        setParameter(start_, {std::string(tied), each.substr(equals + 1), models::Provenance::Assumed,
                              "The starting value of a fit"});
    }
    return options;
  }

  [[nodiscard]] const std::vector<sim::Sample>& samples() const { return gathered_.evidence.samples; }
  [[nodiscard]] const std::string& planOf(std::size_t sample) const {
    return gathered_.evidence.benchmarks[samples()[sample].benchmark].name;
  }
  [[nodiscard]] double errorOf(std::size_t sample, const Times& times) const {
    return inMicroseconds(times[sample]) / inMicroseconds(samples()[sample].time) - 1;
  }

  [[nodiscard]] Errors errorsOf(const std::vector<std::size_t>& members, const Times& times) const {
    Errors errors;
    for (const std::size_t i : members) {
      const double error = errorOf(i, times);
      errors.mean += std::abs(error) / static_cast<double>(members.size());
      if (std::abs(error) >= std::abs(errors.worst)) errors = {errors.mean, error, i};
    }
    return errors;
  }

  [[nodiscard]] std::vector<models::Parameter> fittedValues() const {
    std::vector<models::Parameter> values = fitted_.parameters;
    std::erase_if(values, [&](const models::Parameter& value) { return value.source != source_; });
    return values;
  }

  models::Machine start_;
  models::Machine fitted_;
  std::string source_;
  GatheredEvidence gathered_;
  std::map<std::string, std::vector<std::size_t>> groups_;  ///< Their samples.
  std::vector<std::pair<std::string, Times>> columns_;      ///< The last is the least flattering.
};

}  // namespace

std::vector<OptionSpec> optionsOf(FitRequest& request) {
  static constexpr std::array<std::string_view, 2> kPlacements{"out", "in"};
  const auto append = [](std::vector<std::string>& list, const std::string& typed) {
    for (const std::string_view item : models::words(typed, ",")) list.emplace_back(models::trimmed(item));
  };
  TimingFiles& files = request.files;
  return {{"--plan", "PLAN", "What ran: one plan for all logs, or one for each",
           [&](const std::string& typed) { files.plans.push_back(typed); }},
          {"--runtime", "NAME", "What ran the plans (default: told from the files)",
           [&](const std::string& typed) { files.runtime = plans::runtimeNamed(typed); }},
          {"--placement", "out|in", "Which half of a log to take (default: the plan's own)",
           [&](const std::string& typed) {
             files.placement = idAt<plans::Placement>(models::positionAmong(kPlacements, typed));
           }},
          {"--certainty", "LIST", "Which rows of a table with that column (default: plan,kernel)",
           [&, append](const std::string& typed) { append(files.certainties = {}, typed); }},
          {"--fit", "LIST", "Parameters, each NAME or NAME=START, or none (default: all that matter)",
           [&, append](const std::string& typed) { append(request.parameters, typed); }},
          {"--hold-out", "N", "Also fit N times, each without 1/N of the plans, and predict those",
           [&](const std::string& typed) {
             request.folds = models::toNumber<std::size_t>(typed);
             if (request.folds.value_or(0) < 2) throw std::invalid_argument("give a whole number from 2");
           }},
          {"--plot", "FILE", "Draw predicted against measured times, as SVG",
           [&](const std::string& typed) { request.plot = typed; }}};
}

ExitStatus run(const FitRequest& request) {
  try {
    const Calibration calibration(request);
    if (request.output)
      writeFile(*request.output, [&](const Sink& sink) { sink(writeMachine(calibration.fitted())); });
    if (request.plot) writeFile(*request.plot, [&](const Sink& sink) { sink(calibration.svg()); });
    print(request.json ? calibration.json() : calibration.text());
  } catch (const std::range_error& error) {
    throw std::invalid_argument(fmt::format("{}; check the timings' units and the machine", error.what()));
  }
  return ExitStatus::Done;
}

}  // namespace planverify::tools
