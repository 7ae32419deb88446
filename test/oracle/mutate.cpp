#include "test/oracle/mutate.h"

#include "test/oracle/dice.h"
#include "test/oracle/edits.h"

namespace planverify::oracle {
namespace {

template <typename Plan>
std::optional<std::string> mutatePlan(Plan plan, std::string (*write)(const Plan&), Mutation kind,
                                      Dice dice) {
  const Edits edits = editsOf(plan, kind);
  if (edits.empty()) return std::nullopt;
  dice.pick(edits)();
  return write(plan);
}

}  // namespace

std::optional<std::string> mutate(const std::string& planText, Mutation kind, std::uint64_t seed) {
  if (isXml(planText)) return mutatePlan(readXmlPlan(planText), writeXmlPlan, kind, Dice(seed));
  return mutatePlan(readJsonPlan(planText), writeJsonPlan, kind, Dice(seed));
}

}  // namespace planverify::oracle
