#include "tools/gate/excuses.h"

#include <array>

#include "models/counted.h"
#include "tools/output.h"

namespace planverify::tools {

std::vector<const AcceptedFinding*> excuse(std::vector<Case>& cases,
                                           const std::vector<AcceptedFinding>& accepted,
                                           const std::string& file) {
  std::map<std::array<std::string, 3>, const AcceptedFinding*> records;
  for (const AcceptedFinding& each : accepted) records[{each.plan, each.kind, each.id}] = &each;
  std::set<const AcceptedFinding*> used;
  std::set<std::string> unfinished;
  for (Case& each : cases) {
    std::map<std::string, std::size_t> counts;
    for (const Notice& notice : each.digest.notices) counts[notice.rule + notice.id] += notice.count;
    for (Notice& notice : each.digest.notices) {
      if (notice.rule == "invalid" || notice.rule == "undecided") unfinished.insert(keyOf(each.plan));
      if (!isAcceptable(notice.rule)) continue;
      const AcceptedFinding seen{0, keyOf(each.plan), notice.rule, notice.id,
                                 counts[notice.rule + notice.id]};
      if (const auto match = records.find({seen.plan, seen.kind, seen.id}); match != records.end()) {
        const AcceptedFinding& record = **used.insert(match->second).first;
        // The proof folds like mistakes into one finding, so a new one can show as a higher count.
        if (seen.count <= record.count) {
          notice.excuse = record.reason;
          continue;
        }
        notice.remark("note", fmt::format("{}:{} accepts this {}, and it now occurs {}", file, record.line,
                                          counted(record.count, "time"), counted(seen.count, "time")));
      }
      if (notice.rule == "deadlock") unfinished.insert(seen.plan);
      notice.details +=
          fmt::format("   = to accept it, add this with a reason under accept: in {}\n     {}\n",
                      printable(file), writeAccepted(seen));
    }
  }
  std::vector<const AcceptedFinding*> unused;
  for (const AcceptedFinding& each : accepted) {
    if (!used.contains(&each) && !unfinished.contains(each.plan)) unused.push_back(&each);
  }
  return unused;
}

}  // namespace planverify::tools
