#include "plans/expr.h"

#include <boost/container_hash/hash.hpp>

namespace planverify::plans {

std::size_t ExprPool::Hash::operator()(const ExprNode& node) const {
  auto seed = static_cast<std::size_t>(node.constant);
  boost::hash_combine(seed, node.kind);
  boost::hash_range(seed, node.args.begin(), node.args.end());
  return seed;
}

Expr ExprPool::intern(const ExprNode& node) {
  const auto [entry, isNew] = ids_.try_emplace(node, idAt<ExprId>(nodes_.size()));
  if (isNew) nodes_.push_back(node);
  return {this, entry->second};
}

std::optional<std::int64_t> ExprPool::constantOf(ExprId id) const {
  if (nodes_[id].kind != ExprKind::Constant) return std::nullopt;
  return nodes_[id].constant;
}

Expr ExprPool::constant(std::int64_t value) { return intern({.constant = value}); }

Expr ExprPool::variable(ExprKind kind) {
  return intern({.kind = kind, .perIteration = kind == ExprKind::Iteration});
}

Expr ExprPool::binary(ExprKind kind, ExprId left, ExprId right) {
  const bool adds = kind == ExprKind::Add || kind == ExprKind::Subtract;
  const bool scales = kind == ExprKind::Multiply || kind == ExprKind::Divide;
  if (constantOf(right) == (adds ? 0 : 1) && (adds || scales)) return {this, left};
  if (constantOf(left) == 0 && kind == ExprKind::Add) return {this, right};
  if ((constantOf(left) == 0 && !adds) || (constantOf(right) == 0 && kind == ExprKind::Multiply) ||
      (constantOf(right) == 1 && kind == ExprKind::Modulo) || (left == right && kind == ExprKind::Subtract)) {
    return constant(0);
  }
  return intern({kind, nodes_[left].perIteration || nodes_[right].perIteration, {left, right}});
}

Expr ExprPool::ifLess(ExprId left, ExprId right, ExprId then, ExprId otherwise) {
  if (then == otherwise) return {this, then};
  ExprNode node{ExprKind::IfLess, false, {left, right, then, otherwise}};
  for (const ExprId arg : node.args) node.perIteration |= nodes_[arg].perIteration;
  return intern(node);
}

}  // namespace planverify::plans
