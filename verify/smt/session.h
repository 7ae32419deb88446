// verify/smt/session.h: one Z3 context, with the time limit and the record of what was asked.
#pragma once

#include <z3++.h>

#include <string_view>

#include "verify/deadline.h"
#include "verify/prove.h"

namespace planverify::verify::smt {

class Session {
 public:
  Session(const Deadline& deadline, const std::function<void(const Obligation&)>& onObligation)
      : deadline_(deadline), onObligation_(onObligation) {}

  z3::context context;

  [[nodiscard]] z3::solver newSolver() { return {context, z3::solver::simple()}; }
  [[nodiscard]] z3::expr fresh(const char* prefix, const z3::sort& sort);
  [[nodiscard]] z3::expr number(std::int64_t value) { return context.int_val(value); }

  /// Throws GaveUp where Z3 does not know.
  [[nodiscard]] bool satisfiable(z3::solver& solver);

  /// Hands the solver's assertions to whoever collects obligations.
  void record(z3::solver& solver, std::string_view property, Bytes size, bool satisfiable);

 private:
  const Deadline& deadline_;
  const std::function<void(const Obligation&)>& onObligation_;
  std::size_t variables_ = 0;
};

}  // namespace planverify::verify::smt
