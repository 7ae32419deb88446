#include <fmt/core.h>

#include <cctype>
#include <map>

#include "models/text.h"
#include "tools/gate/ci_formats.h"
#include "tools/json_document.h"
#include "tools/output.h"

namespace planverify::tools {
namespace {

// SARIF reads `{0}` as a placeholder and `[text](target)` as a link.
Json messageOf(std::string_view lines) {
  const bool hasLink = lines.find("](") != std::string_view::npos;
  std::string text;
  for (const char c : models::trimmed(lines)) {
    if (c == '{' || c == '}') text += c;
    if (hasLink && (c == '[' || c == ']' || c == '\\')) text += '\\';
    text += c;
  }
  return {{"text", text}};
}

Json artifactOf(const std::string& file) {
  const std::filesystem::path path = pathInCheckout(file);
  std::string uri;
  for (const unsigned char c : path.native()) {
    const bool isPlain = std::isalnum(c) != 0 || std::string_view("/-._~").find(c) != std::string_view::npos;
    uri += isPlain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  if (path.is_absolute()) return {{"uri", "file://" + uri}};
  return {{"uri", uri}, {"uriBaseId", "%SRCROOT%"}};
}

Json locationOf(const Place& place) {
  Json region{{"startLine", place.line}};
  if (place.column > 0) region["startColumn"] = place.column;
  Json location{{"physicalLocation", {{"artifactLocation", artifactOf(place.file)}, {"region", region}}}};
  if (!place.note.empty()) location["message"] = messageOf(printable(place.note));
  return location;
}

Json descriptorOf(const Rule& rule) {
  const bool warns = rule.help.find("(warning)") != std::string_view::npos;
  Json descriptor{{"id", rule.name},
                  {"shortDescription", messageOf(rule.summary)},
                  {"fullDescription", messageOf(rule.summary)},
                  {"help", messageOf(rule.help)}};
  if (plans::kindNamed(rule.name)) descriptor["defaultConfiguration"]["level"] = warns ? "warning" : "error";
  return descriptor;
}

Json resultOf(const Sighting& sighting) {
  const Notice& notice = *sighting.notice;
  Json result{{"ruleId", notice.rule},
              {"level", nameOf(notice.excuse ? notice.level : sighting.level)},
              {"message", messageOf(printable(sighting.message()) + '\n' + notice.details)},
              {"locations", Json::array({locationOf(notice.places.front())})},
              {"occurrenceCount", notice.count},
              {"suppressions", Json::array()}};
  for (std::size_t i = 1; i < notice.places.size(); ++i)
    result["relatedLocations"].emplace_back(locationOf(notice.places[i]))["id"] = i;
  if (notice.excuse) {
    result["suppressions"].push_back(
        {{"kind", "external"}, {"status", "accepted"}, {"justification", *notice.excuse}});
  }
  return result;
}

}  // namespace

std::string asSarif(const std::vector<Digest>& digests) {
  Json rules = Json::array();
  Json results = Json::array();
  std::map<std::string, std::size_t> ruleIndices;
  std::map<std::string, std::size_t> uses;
  for (const Sighting& sighting : sightingsIn(digests)) {
    const Notice& notice = *sighting.notice;
    const auto [rule, isNew] = ruleIndices.try_emplace(notice.rule, rules.size());
    if (isNew) rules.push_back(descriptorOf(ruleNamed(notice.rule)));
    Json& result = results.emplace_back(resultOf(sighting));
    result["ruleIndex"] = rule->second;
    const std::string print =
        idOf(notice.rule + ' ' + pathInCheckout(notice.places.front().file).native()) + notice.id;
    result["partialFingerprints"]["planverify/v1"] = fmt::format("{}:{}", print, ++uses[print]);
  }
  const ExitStatus status = statusOf(digests);
  const Json invocation{{"executionSuccessful", status != ExitStatus::BadInput},
                        {"exitCode", indexOf(status)}};
  const Json run{
      {"tool",
       {{"driver", {{"name", "planverify"}, {"semanticVersion", PLANVERIFY_VERSION}, {"rules", rules}}}}},
      {"invocations", Json::array({invocation})},
      {"columnKind", "unicodeCodePoints"},
      {"results", results}};
  const Json log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"},
                 {"runs", Json::array({run})}};
  return log.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace planverify::tools
