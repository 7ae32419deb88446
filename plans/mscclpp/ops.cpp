#include "plans/mscclpp/ops.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace planverify::plans::mscclpp {

Role Shape::at(std::size_t position) const {
  const char letter = letters_[repeats() ? std::min(position, fewest()) : position];
  const int kind = std::tolower(letter);
  return {kind == 'l' ? Reach::Local : kind == 'r' ? Reach::Remote : Reach::Multicast, kind != letter};
}

std::span<const OpType> opTypes() {
  using enum Code;
  using enum Dialect;
  static constexpr std::array<OpType, 30> kTypes{{
      {Nop, {"nop"}, {"nop"}},
      {Barrier, {"barrier", Before06}, {"barrier"}},
      {Signal, {"signal"}, {"signal"}},
      {Wait, {"wait"}, {"wait"}},
      {RelaxedSignal, {}, {"rlxsignal"}},
      {RelaxedWait, {}, {"rlxwait"}},
      {Flush, {"flush"}, {"flush"}},
      {SemAcquire, {}, {"sem_acquire"}},
      {SemRelease, {}, {"sem_release"}},
      {Pipeline, {}, {"pipeline"}},
      {Copy, {"copy"}, {"copy"}, "l", "l"},
      {Put, {"put"}, {"put"}, "ll*", "rr*", true},
      {PutSignal, {"pws", Before06}, {"pws"}, "ll*", "rr*", true},
      {PutSignalFlush, {"pwsf", Before06}, {"pwsf"}, "ll*", "rr*", true},
      {Get, {"get"}, {"get"}, "rr*", "ll*", true},
      {Reduce, {"re"}, {"re"}, "ll*", "l"},
      {ReduceSend, {"rs"}, {"res"}, "ll*", "lr*"},
      {ReadReduce, {"rrc"}, {"rre"}, "lr*", "l"},
      {ReadReduceSend, {"rrcs"}, {"rres"}, "lr*", "lr*"},
      {Pack, {"tpkt", Before06}, {"cpkt"}, "l", "L"},
      {Unpack, {"cpkt"}, {"upkt"}, "L", "l"},
      {PutPackets, {"ppkt"}, {"ppkt"}, "ll*", "RR*", true},
      {ForwardPackets, {"rppkt", Release07}, {"rppkt"}, "LL*", "RR*", true},
      {ReducePackets, {"rpkt", Release052}, {"repkt"}, "lL*", "l"},
      {ReduceSendPackets, {"rspkt"}, {"respkt"}, "lL*", "lR*"},
      {ReduceCopyPackets, {}, {"recpkt", Release09}, "lL*", "lL"},
      {ReduceCopySendPackets, {}, {"recspkt", Release09}, "lL*", "lLR*"},
      {SwitchReduce, {"glres", Before06}, {"glres"}, "m", "m"},
      {SwitchStore, {}, {"gstore", Release010}, "l", "m"},
      {SwitchStorePackets, {}, {"gstorepkt", Release010}, "L", "M"},
  }};
  return kTypes;
}

}  // namespace planverify::plans::mscclpp
