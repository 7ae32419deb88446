#include "test/oracle/memory.h"

#include <algorithm>

#include "test/oracle/dice.h"

namespace planverify::oracle {
namespace {

bool publishedTo(const Accessor& by, Moment moment) {
  return by.knows.has(Knowledge::Published, moment) || by.knows.has(Knowledge::Settled, moment);
}

std::uint64_t bitsIn(Half half) {
  constexpr std::uint64_t kLow = 0xffffffff;
  if (half == Half::NoPacket) return ~std::uint64_t{0};
  return half == Half::Low ? kLow : ~kLow;
}

}  // namespace

std::uint64_t noise(int cell, int launch) {
  return scramble(scramble(static_cast<std::uint64_t>(cell) + 1) + launch);
}

Memory::Memory(const Script& script, Judgement& judgement)
    : script_(script),
      judgement_(judgement),
      newest_(script.cellCount(), kNoAccess),
      storesToCome_(script.cellCount()) {
  std::size_t stepCount = 0;
  for (const auto* lists : {&script.threads(), &script.requests()}) {
    for (const Steps& steps : *lists) {
      stepCount += steps.size();
      for (const Step& step : steps) {
        if (step.action == Action::Store) ++storesToCome_[step.target][step.launch - 1];
      }
    }
  }
  accesses_.reserve(stepCount);
}

/// The latest access of `version`, from `newest` backwards, that passes `test`.
template <typename Test>
int Memory::findIn(int version, int newest, const Test& test) const {
  for (int id = newest; id != kNoAccess && id >= version; id = accesses_[id].earlier) {
    if (accesses_[id].version == version && test(id)) return id;
  }
  return kNoAccess;
}

int Memory::latestVersion(int cell) const {
  return newest_[cell] == kNoAccess ? kNoAccess : accesses_[newest_[cell]].version;
}

int Memory::latestPacket(int newest, int launch) const {
  for (int id = newest; id != kNoAccess; id = accesses_[id].earlier) {
    const Access& access = accesses_[id];
    if (access.packet != kNoAccess && access.step->launch == launch) return access.version;
  }
  return kNoAccess;
}

bool Memory::overwrittenBefore(int version, const Accessor& by, const Step& step) const {
  for (int id = newest_[step.target]; accesses_[id].version > version; id = accesses_[id].earlier) {
    if (accesses_[id].writes() && precedes(id, by, step)) return true;
  }
  return false;
}

// A packet whose overwriting races with the poll still arrives, so that the fault shows as the race it is.
bool Memory::packetArrived(const Accessor& by, const Step& poll) const {
  const int version = latestPacket(newest_[poll.target], poll.launch);
  return version != kNoAccess && !overwrittenBefore(version, by, poll);
}

bool Memory::moreStoresToCome(const Step& poll) const {
  return storesToCome_[poll.target][poll.launch - 1] > 0;
}

/// Whether a poll that saw `origin`, or any store of the version, lies before `by` in publishing order.
bool Memory::polledBefore(int version, int origin, const Accessor& by) const {
  return kNoAccess != findIn(version, newest_[accesses_[version].step->target], [&](int id) {
           const Access& poll = accesses_[id];
           return poll.step->action == Action::Poll && (origin == kAnyOfVersion || poll.origin == origin) &&
                  (poll.when.thread == by.now.thread || publishedTo(by, poll.when));
         });
}

bool Memory::precedes(int access, const Accessor& by, const Step& step) const {
  const Access& first = accesses_[access];
  const bool sameMapping = first.step->multicast == step.multicast || first.step->op == step.op;
  if ((first.when.thread == by.now.thread && sameMapping) || publishedTo(by, first.when)) return true;
  if (first.writes()) return first.packet != kNoAccess && polledBefore(first.version, access, by);
  return readIsComplete(access, by) || (step.action == Action::Store && computedFrom(by.lastOperand, access));
}

bool Memory::readIsComplete(int read, const Accessor& by) const {
  if (by.knows.has(Knowledge::Complete, accesses_[read].when)) return true;
  return std::any_of(std::lower_bound(polls_.begin(), polls_.end(), read), polls_.end(), [&](int poll) {
    return by.knows.has(Knowledge::Progress, accesses_[poll].when) && sawValueFrom(poll, read);
  });
}

/// Whether the sum that ends in `operand` depends on `read`.
bool Memory::computedFrom(int operand, int read) const {
  for (; operand >= read; operand = accesses_[operand].operand) {
    if (sawValueFrom(operand, read)) return true;
  }
  return false;
}

bool Memory::sawValueFrom(int reader, int read) const {
  if (reader == read) return true;
  const Access& access = accesses_[reader];
  if (access.origin == kNoAccess) return false;
  if (access.origin != kAnyOfVersion) return computedFrom(accesses_[access.origin].operand, read);
  return kNoAccess == findIn(access.version, reader, [&](int id) {
           return accesses_[id].writes() && !computedFrom(accesses_[id].operand, read);
         });
}

/// A write of `version` that is ordered before the step, if there is one.
int Memory::originOf(int version, const Accessor& by, const Step& step) const {
  return findIn(version, newest_[step.target],
                [&](int id) { return accesses_[id].writes() && precedes(id, by, step); });
}

void Memory::receivePacket(int version, Accessor& by, const Step& poll) {
  if (version != latestVersion(poll.target)) reportRace(latestVersion(poll.target), poll);
  const int otherValue = latestPacket(accesses_[version].earlier, poll.launch);
  if (otherValue != kNoAccess && !overwrittenBefore(otherValue, by, poll)) reportRace(version, poll);

  Knowledge shared = packetStores_[accesses_[version].packet];
  for (int id = newest_[poll.target]; id > version; id = accesses_[id].earlier) {
    const Access& store = accesses_[id];
    if (store.version == version && store.writes()) shared.keepShared(packetStores_[store.packet]);
  }
  by.knows.learn(shared, false);
}

void Memory::read(Accessor& by, const Step& step) {
  const int cell = step.target;
  const bool polls = step.action == Action::Poll;
  const int version = polls ? latestPacket(newest_[cell], step.launch) : latestVersion(cell);
  if (step.startsSum) {
    by.sum = 0;
    by.lastOperand = kNoAccess;
  }
  Access access{by.now, &step, newest_[cell], latestVersion(cell), by.lastOperand};
  if (version != kNoAccess) {
    access.origin = originOf(version, by, step);
    if (access.origin == kNoAccess) {
      if (!polls && !polledBefore(version, kAnyOfVersion, by)) reportRace(version, step);
      const int lastWrite = findIn(version, newest_[cell], [&](int id) { return accesses_[id].writes(); });
      access.origin = lastWrite == version ? version : kAnyOfVersion;
    }
  }
  by.lastOperand = static_cast<int>(accesses_.size());
  if (polls) {
    receivePacket(version, by, step);
    polls_.push_back(by.lastOperand);
  }
  by.sum += polls ? accesses_[version].value : valueOf(cell, step.launch);
  by.sumIsPacket =
      !polls && step.startsSum && version != kNoAccess && version == latestPacket(version, step.launch);
  newest_[cell] = by.lastOperand;
  accesses_.push_back(access);
}

bool Memory::write(const Accessor& by, const Step& step) {
  const int cell = step.target;
  const int id = static_cast<int>(accesses_.size());
  Access access{by.now, &step, newest_[cell], id, by.lastOperand};
  if (step.action == Action::Refill) {
    access.value = noise(cell, step.launch);
  } else {
    access.value = by.sum & bitsIn(step.half);
    --storesToCome_[cell][step.launch - 1];
  }
  if (step.half != Half::NoPacket || by.sumIsPacket) {
    access.packet = static_cast<int>(packetStores_.size());
    packetStores_.push_back(by.knows);
  }

  const int current = latestVersion(cell);
  const bool repeats = access.packet != kNoAccess && current != kNoAccess &&
                       current == latestPacket(current, step.launch) &&
                       accesses_[current].value == access.value;
  int replaced = newest_[cell];
  if (repeats) {
    // Unless it follows another copy, this copy could have been the first, and must be safe as such.
    access.version = current;
    const bool follows = originOf(current, by, step) != kNoAccess || polledBefore(current, kAnyOfVersion, by);
    replaced = follows ? kNoAccess : accesses_[current].earlier;
  }
  if (replaced != kNoAccess && !judgement_.unordered) {
    const int rival =
        findIn(accesses_[replaced].version, replaced, [&](int other) { return !precedes(other, by, step); });
    if (rival != kNoAccess) reportRace(rival, step);
  }
  newest_[cell] = id;
  accesses_.push_back(access);
  return repeats;
}

std::uint64_t Memory::valueOf(int cell, int launch) const {
  const int version = latestVersion(cell);
  const bool written = version != kNoAccess && accesses_[version].step->launch == launch;
  return written ? accesses_[version].value : noise(cell, launch);
}

void Memory::reportRace(int access, const Step& step) {
  if (judgement_.unordered) return;
  judgement_.report(&Judgement::unordered, "nothing orders " + script_.describe(*accesses_[access].step) +
                                               " and " + script_.describe(step));
}

}  // namespace planverify::oracle
