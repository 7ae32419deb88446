#include "verify/choice.h"

#include <z3++.h>

#include <algorithm>
#include <limits>
#include <string>

#include "models/units.h"

namespace planverify::verify {

struct Chooser::State {
  z3::context context;

  z3::expr of(Variable variable) {
    return context.constant(context.int_symbol(static_cast<int>(indexOf(variable))), context.bool_sort());
  }
  z3::expr of(const Literal& literal) { return literal.value ? of(literal.variable) : !of(literal.variable); }
  z3::expr of(const AnyOf& literals) { return z3::mk_or(each(literals)); }
  z3::expr of(const AllOf& clauses) { return z3::mk_and(each(clauses)); }

  template <class Parts>
  z3::expr_vector each(const Parts& parts) {
    z3::expr_vector terms(context);
    for (const auto& part : parts) terms.push_back(of(part));
    return terms;
  }

  z3::expr of(const Budget& budget) {
    z3::expr_vector conditions(context);
    std::vector<int> amounts;
    for (const Cost& cost : budget.costs) {
      conditions.push_back(of(cost.when));
      amounts.push_back(cost.amount);
    }
    return amounts.empty() ? context.bool_val(true) : z3::pble(conditions, amounts.data(), budget.most);
  }
};

Chooser::Chooser(const Deadline& deadline) : deadline_(deadline), state_(std::make_unique<State>()) {}
Chooser::~Chooser() = default;

std::optional<std::set<Variable>> Chooser::best(const Choice& choice) {
  z3::context& context = state_->context;
  z3::optimize optimizer(context);
  z3::params limits(context);
  limits.set("timeout", static_cast<unsigned>(std::min<std::int64_t>(deadline_.left().count(),
                                                                     std::numeric_limits<int>::max())));
  optimizer.set(limits);
  for (const Rule& rule : choice.rules)
    optimizer.add(z3::implies(state_->of(rule.given), z3::mk_or(state_->each(rule.ways))));
  for (const Budget& budget : choice.budgets) optimizer.add(state_->of(budget));
  for (int goal = 0; goal < std::ssize(choice.goals); ++goal) {
    for (const Cost& cost : choice.goals[goal]) {
      Z3_optimize_assert_soft(context, optimizer, !state_->of(cost.when), std::to_string(cost.amount).c_str(),
                              context.int_symbol(goal));
    }
  }
  const z3::check_result answer = optimizer.check();
  if (answer == z3::unsat) return std::nullopt;
  if (answer == z3::unknown) Deadline::expire();
  const z3::model model = optimizer.get_model();
  std::set<Variable> chosen;
  for (std::size_t i = 0; i < choice.variables; ++i) {
    if (model.eval(state_->of(idAt<Variable>(i)), true).is_true()) chosen.insert(idAt<Variable>(i));
  }
  return chosen;
}

}  // namespace planverify::verify
