#include "tools/json_report.h"

#include <fmt/core.h>

#include "tools/fix.h"
#include "tools/json_document.h"
#include "tools/replay_report.h"
#include "tools/what_if_report.h"
#include "tools/why_report.h"

namespace planverify::tools {
namespace {

void addText(Json& json, const char* key, std::string_view text) {
  if (!text.empty()) json[key] = text;
}

void addPosition(Json& json, plans::Position position) {
  json["line"] = position.line;
  json["column"] = position.column;
}

Json toJson(const plans::Location& location, const Subject& subject) {
  const plans::Site& site = location.site;
  Json json;
  addPosition(json, subject.source->position(site.offset));
  if (site.rank >= 0) json["rank"] = site.rank;
  if (site.block >= 0) json["block"] = site.block;
  if (site.op >= 0) json["op"] = site.op;
  if (site.bodyOp >= 0) json["body_op"] = site.bodyOp;
  addText(json, "name", site.name);
  addText(json, "pointer", pointerTo(site, subject.format));
  addText(json, "note", location.note);
  return json;
}

Json toJson(const plans::Finding& finding, const PlanReport& report) {
  Json json{
      {"kind", nameOf(finding.kind)}, {"severity", nameOf(finding.severity)}, {"message", finding.message}};
  if (report.tolerated.contains(finding.kind)) json["allowed"] = true;
  if (finding.minBytes) json["min_bytes"] = finding.minBytes->count;
  json["locations"] = Json::array();
  for (const plans::Location& location : finding.locations) {
    json["locations"].push_back(toJson(location, report.subject));
  }
  addText(json, "why", finding.why);
  addText(json, "seen", finding.seen);
  addText(json, "cause", finding.cause);
  addText(json, "help", finding.help);
  json["ranks"] = finding.ranks;
  json["occurrences"] = finding.occurrences;
  return json;
}

void addProof(Json& json, const verify::Proof& proof) {
  addText(json, "goal", proof.goal);
  if (const auto& range = proof.range) {
    json["sizes"] = {{"min", range->min.count}, {"max", range->max.count}, {"step", range->step.count}};
  } else if (!proof.sizes.empty()) {
    const auto [smallest, largest] = std::ranges::minmax(proof.sizes);
    json["sizes"] = {{"min", smallest.count}, {"max", largest.count}};
    for (const Bytes size : proof.sizes) json["sizes"]["list"].push_back(size.count);
  }
  json["assumes"] = proof.assumes;
  json["undecided"] = proof.undecided;
  json["notes"] = proof.notes;
}

void addPrediction(Json& json, const Prediction& prediction) {
  json["topology"] = prediction.topology;
  json["nodes"] = prediction.nodes;
  json["dtype"] = prediction.elementType;
  json["timings"] = Json::array();
  for (const TimingRow& row : prediction.rows) {
    const sim::Timing& timing = row.timing;
    Json entry{{"bytes", timing.size.count},
               {"time_us", inMicroseconds(timing.time)},
               {"algbw_gbps", inGigabytesPerSecond(timing.algorithmBandwidth)},
               {"busbw_gbps", inGigabytesPerSecond(timing.busBandwidth)},
               {"bound_us", inMicroseconds(timing.bound)}};
    if (row.asked != timing.size) entry["asked_bytes"] = row.asked.count;
    json["timings"].push_back(entry);
  }
  json["warnings"] = prediction.warnings;
  addSetting(json, prediction);
}

Json toJson(const FixReport& fix, Subject input) {
  input.source = fix.source;
  Json json{{"input", fix.input}, {"repaired", fix.repair.plan.has_value()}, {"edits", Json::array()}};
  addText(json, "written", fix.written.value_or(""));
  addText(json, "obstacle", fix.repair.obstacle);
  if (fix.repair.narrowTo) json["narrow_to_bytes"] = fix.repair.narrowTo->count;
  if (!fix.repair.plan) return json;
  json.update({{"ops_before", fix.opsBefore},
               {"ops_after", fix.opsAfter},
               {"tried_each_op", fix.repair.triedEachOp}});
  for (const verify::Change& change : fix.repair.changes) {
    Json edit{{"kind", change.kind},
              {"action", change.action},
              {"why", change.reason},
              {"locations", Json::array()}};
    addText(edit, "dsl", change.inDsl);
    for (const plans::Site& site : change.sites)
      edit["locations"].push_back(toJson(plans::Location{site}, input));
    json["edits"].push_back(edit);
  }
  addText(json, "topology", fix.topology);
  for (const auto& [size, before, after] : fix.gains)
    json["gains"].push_back(
        {{"bytes", size.count}, {"before_us", inMicroseconds(before)}, {"after_us", inMicroseconds(after)}});
  return json;
}

Json toJson(const PlanReport& report) {
  Json json{{"file", report.file}};
  if (const auto verdict = report.verdict()) json["verdict"] = *verdict;
  if (report.invalid) {
    json["error"] = {{"message", report.invalid->message}};
    if (report.invalid->position) addPosition(json["error"], *report.invalid->position);
  } else {
    json["runtime"] = report.subject.runtime;
    json["collective"] = nameOf(report.subject.collective);
    json["ranks"] = report.subject.ranks;
  }
  for (const Acceptance& acceptance : report.acceptances) {
    Json entry{{"name", acceptance.runtime}, {"accepts", !acceptance.refusal}};
    addText(entry, "reason", acceptance.refusal.value_or(""));
    json["runtimes"].push_back(entry);
  }
  if (report.proof) addProof(json, *report.proof);
  json["findings"] = Json::array();
  for (const plans::Finding& finding : report.findings) json["findings"].push_back(toJson(finding, report));
  if (report.prediction) {
    addPrediction(json, *report.prediction);
    addWhy(json["timings"], *report.prediction, report.subject);
  }
  if (report.replay) addReplay(json, *report.replay);
  if (report.fix) json["fix"] = toJson(*report.fix, report.subject);
  return json;
}

// Holds its output back until the end, so that a run which fails leaves no half of a document.
class JsonReporter : public Reporter {
 public:
  explicit JsonReporter(ReportTarget target) : target_(std::move(target)) {}
  void add(const PlanReport& report) override {
    plans_.push_back(toJson(report));
    comparer_.add(report);
  }
  void finish() override {
    Json fields{{"plans", std::move(plans_)}};
    addComparisons(fields, comparer_.finish());
    target_.write(document(fields));
  }

 private:
  ReportTarget target_;
  Comparer comparer_;
  Json plans_ = Json::array();
};

}  // namespace

std::unique_ptr<Reporter> makeJsonReporter(const ReportTarget& target) {
  return std::make_unique<JsonReporter>(target);
}

Json planAsJson(const PlanReport& report) { return toJson(report); }

std::string document(const Json& fields) {
  constexpr int kSchema = 1;
  Json json{{"schema", kSchema}};
  json.update(fields);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace planverify::tools
