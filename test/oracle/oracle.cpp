#include "test/oracle/oracle.h"

#include "test/oracle/run.h"

namespace planverify::oracle {
namespace {

constexpr int kScheduleBudget = 1024;
/// Once the verdict is known, further schedules can only add other kinds of fault.
constexpr int kScheduleBudgetWhenFaulty = 64;

void explore(const Script& script, Judgement& judgement) {
  Choices choices;
  for (int schedules = 1;; ++schedules) {
    runOnce(script, choices, judgement);
    if (judgement.deadlock || !choices.advance()) return;
    if (schedules >= (judgement.faulty() ? kScheduleBudgetWhenFaulty : kScheduleBudget)) {
      judgement.gaveUp = true;
      return;
    }
  }
}

}  // namespace

Judgement judge(const std::string& planText, std::int64_t bytes) {
  Judgement judgement;
  if (isXml(planText)) {
    for (const Script& script : scriptsOfXml(planText, bytes, judgement)) explore(script, judgement);
  } else {
    explore(scriptOfJson(planText, bytes, judgement), judgement);
  }
  return judgement;
}

}  // namespace planverify::oracle
