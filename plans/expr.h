// plans/expr.h: integer expressions in the message size, shared by the proof, the simulator and replay.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "models/units.h"

namespace planverify::plans {

enum class ExprId : std::uint32_t {};

enum class ExprKind : std::uint8_t {
  Constant,
  Size,        ///< The message size in bytes.
  Iteration,   ///< The pass through the enclosing Repeat, from 0.
  EvenLaunch,  ///< 0 in the first, third, ... launch and 1 in the others.
  Add,
  Subtract,
  Multiply,
  Divide,  ///< Rounds down. Divisors are positive.
  Modulo,
  IfLess,  ///< args[0] < args[1] ? args[2] : args[3]
};

struct ExprNode {
  ExprKind kind = ExprKind::Constant;
  bool perIteration = false;  ///< Depends on Iteration.
  std::array<ExprId, 4> args{};
  std::int64_t constant = 0;
  friend bool operator==(const ExprNode&, const ExprNode&) = default;
};

class ExprPool;

/// A handle for building expressions with operators. It is valid until its pool moves.
struct Expr {
  ExprPool* pool;
  ExprId id;
  operator ExprId() const { return id; }
};

/// Equal expressions get equal ids, so a plan of millions of ops holds few nodes.
class ExprPool {
 public:
  [[nodiscard]] Expr constant(std::int64_t value);
  [[nodiscard]] Expr variable(ExprKind kind);
  [[nodiscard]] Expr binary(ExprKind kind, ExprId left, ExprId right);
  [[nodiscard]] Expr ifLess(ExprId left, ExprId right, ExprId then, ExprId otherwise);

  [[nodiscard]] const ExprNode& operator[](ExprId id) const { return nodes_[id]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  [[nodiscard]] bool usesLaunchParity() const { return ids_.contains({ExprKind::EvenLaunch}); }

 private:
  struct Hash {
    std::size_t operator()(const ExprNode& node) const;
  };
  Expr intern(const ExprNode& node);
  [[nodiscard]] std::optional<std::int64_t> constantOf(ExprId id) const;

  Table<ExprId, ExprNode> nodes_;
  std::unordered_map<ExprNode, ExprId, Hash> ids_;
};

inline Expr operator+(Expr a, Expr b) { return a.pool->binary(ExprKind::Add, a, b); }
inline Expr operator-(Expr a, Expr b) { return a.pool->binary(ExprKind::Subtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return a.pool->binary(ExprKind::Multiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return a.pool->binary(ExprKind::Divide, a, b); }
inline Expr operator%(Expr a, Expr b) { return a.pool->binary(ExprKind::Modulo, a, b); }
inline Expr operator+(Expr a, std::int64_t b) { return a + a.pool->constant(b); }
inline Expr operator*(Expr a, std::int64_t b) { return a * a.pool->constant(b); }
inline Expr operator/(Expr a, std::int64_t b) { return a / a.pool->constant(b); }
inline Expr operator%(Expr a, std::int64_t b) { return a % a.pool->constant(b); }
inline Expr ifLess(Expr a, Expr b, Expr then, Expr otherwise) {
  return a.pool->ifLess(a, b, then, otherwise);
}
inline Expr min(Expr a, Expr b) { return ifLess(a, b, a, b); }
inline Expr max(Expr a, Expr b) { return ifLess(a, b, b, a); }

[[nodiscard]] constexpr std::int64_t floorDiv(std::int64_t a, std::int64_t b) {
  return a / b - (a % b < 0 ? 1 : 0);
}

/// Evaluates expressions at one size and launch. `Number` is std::int64_t, or a type with the same
/// arithmetic and a floorDiv. Only the branches that are taken get evaluated.
template <class Number>
class Evaluator {
 public:
  Evaluator(const ExprPool& pool, Number size, bool evenLaunch = false)
      : pool_(pool), size_(size), evenLaunch_(evenLaunch), known_(pool.size()) {}

  [[nodiscard]] Number operator()(ExprId id, std::int64_t iteration = 0) {
    const Known& known = known_[id];
    return known.iteration == kAlways || known.iteration == iteration ? known.value : learn(id, iteration);
  }

 private:
  static constexpr std::int64_t kNever = -1;
  static constexpr std::int64_t kAlways = -2;
  struct Known {
    Number value{};
    std::int64_t iteration = kNever;  ///< That the value is for.
  };

  [[gnu::noinline]] Number learn(ExprId id, std::int64_t iteration) {
    const Number value = compute(pool_[id], iteration);
    known_[id] = {value, pool_[id].perIteration ? iteration : kAlways};
    return value;
  }

  Number compute(const ExprNode& node, std::int64_t iteration) {
    const auto arg = [&](std::size_t i) { return (*this)(node.args[i], iteration); };
    switch (node.kind) {
      case ExprKind::Constant: return Number(node.constant);
      case ExprKind::Size: return size_;
      case ExprKind::Iteration: return Number(iteration);
      case ExprKind::EvenLaunch: return Number(evenLaunch_ ? 1 : 0);
      case ExprKind::Add: return arg(0) + arg(1);
      case ExprKind::Subtract: return arg(0) - arg(1);
      case ExprKind::Multiply: return arg(0) * arg(1);
      case ExprKind::Divide: return floorDiv(arg(0), arg(1));
      case ExprKind::Modulo: return arg(0) - floorDiv(arg(0), arg(1)) * arg(1);
      case ExprKind::IfLess: break;
    }
    return arg(0) < arg(1) ? arg(2) : arg(3);
  }

  const ExprPool& pool_;
  Number size_;
  bool evenLaunch_;
  Table<ExprId, Known> known_;
};

}  // namespace planverify::plans
