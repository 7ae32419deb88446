// plans/mscclpp/data_ops.h: the bytes that an MSCCL++ data op really reads and writes on a given runtime.
#pragma once

#include <vector>

#include "plans/mscclpp/geometry.h"

namespace planverify::plans::mscclpp {

class DataOps {
 public:
  DataOps(const Plan& plan, Program& program, Geometry& geometry)
      : plan_(plan), program_(program), geometry_(geometry) {}

  struct Moves {
    std::vector<Move> byBlock;  ///< What all threads do together, in order.
    std::vector<Move> byProxy;  ///< One transfer per entry, after a Join if both lists are used.
  };

  /// `pipeline` is the enclosing op, or null.
  [[nodiscard]] Moves lower(Rank issuer, const BlockPlan& block, const Op* pipeline, const Op& op);

  /// Whether some scratch accesses alternate between the halves and some do not.
  [[nodiscard]] bool halvesDiffer() const {
    return !halves_.empty() && (halves_.size() > 1 || fixedScratch_);
  }

 private:
  struct Use {
    const Op& op;
    bool viaProxy = false;
    bool isSource = false;
    std::size_t position = 0;
  };

  [[nodiscard]] Op asExecuted(const BlockPlan& block, Op op);
  void substituteBuffers(Op& op);
  void addSum(const Op& op, Moves& moves);
  void addEntries(const Op& op, Moves& moves);
  void addForwarding(const Op& op, Moves& moves);
  void addTransfer(const Op& op, std::size_t source, std::size_t target, Moves& moves);
  void addUnalignedSum(Expr length, std::vector<plans::Operand> from, std::vector<plans::Operand> to,
                       Moves& moves);

  [[nodiscard]] Expr lengthOf(const Op& op, const Operand& operand);
  void append(std::vector<plans::Operand>& list, const Use& use);
  [[nodiscard]] Expr startOf(const Use& use);
  [[nodiscard]] Expr loopOffset(const Use& use, const Operand& operand);
  [[nodiscard]] bool takesHalfOffset(const Use& use, const Operand& operand);
  void applyPointerOffset(const Use& use, const Operand& operand, plans::Operand& lowered);
  [[nodiscard]] bool followsLoop(const Op& op);
  [[nodiscard]] bool aligned() const;
  [[nodiscard]] std::uint8_t unitOf(const Op& op) const;

  const Plan& plan_;
  Program& program_;
  Geometry& geometry_;
  Rank issuer_{};
  const Op* pipeline_ = nullptr;
  std::set<ExprId> halves_;
  bool fixedScratch_ = false;
};

[[nodiscard]] bool usesPackets(const Op& op);

}  // namespace planverify::plans::mscclpp
