#include "test/oracle/random_case.h"

#include "test/oracle/generators.h"
#include "test/oracle/mutate.h"

namespace planverify::oracle {

Case randomCase(std::uint64_t seed) {
  enum class Quality { Correct, Careless, Mutant };
  Dice dice(seed);
  const Quality quality =
      dice.pick({Quality::Correct, Quality::Correct, Quality::Careless, Quality::Mutant, Quality::Mutant});
  const Recipe recipe{quality == Quality::Careless ? dice.pick({5, 15, 40}) : 0, quality == Quality::Mutant};
  Case made = dice.percent(25) ? randomXmlCase(dice, recipe) : randomJsonCase(dice, dice.percent(35), recipe);
  made.builtCorrect = quality == Quality::Correct;
  if (quality == Quality::Mutant) {
    const Mutation kind = dice.pick({Mutation::Drop, Mutation::Swap, Mutation::Shift, Mutation::Weaken});
    made.text = mutate(made.text, kind, dice.roll()).value_or(made.text);
  }
  return made;
}

}  // namespace planverify::oracle
