// test/oracle/generators.h: builds a random plan of each format.
#pragma once

#include "test/oracle/dice.h"
#include "test/oracle/random_case.h"

namespace planverify::oracle {

struct Recipe {
  int lapsePercent = 0;     ///< The chance that an ordering which the plan needs is left out.
  bool evenChunks = false;  ///< Lets any chunk stand in for any other, as a mutant's may.
};

[[nodiscard]] Case randomJsonCase(Dice& dice, bool firstGeneration, const Recipe& recipe);
[[nodiscard]] Case randomXmlCase(Dice& dice, const Recipe& recipe);

}  // namespace planverify::oracle
