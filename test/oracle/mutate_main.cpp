// Prints a mutant of a plan file.
#include <fmt/core.h>

#include <charconv>
#include <fstream>
#include <map>
#include <sstream>

#include "test/oracle/mutate.h"
#include "test/oracle/text.h"

namespace planverify::oracle {
namespace {

std::optional<std::string> mutantOf(const char* path, const std::string& kind, std::string_view seedText) {
  const std::map<std::string, Mutation> kinds{{"drop", Mutation::Drop},
                                              {"swap", Mutation::Swap},
                                              {"shift", Mutation::Shift},
                                              {"weaken", Mutation::Weaken}};
  require(kinds.contains(kind), "the mutation must be drop, swap, shift or weaken");
  std::uint64_t seed = 0;
  const char* end = seedText.data() + seedText.size();
  const auto [stop, error] = std::from_chars(seedText.data(), end, seed);
  require(error == std::errc{} && stop == end, "the seed must be a whole number");
  const std::ifstream file(path);
  require(file.is_open(), "cannot open the file");
  std::ostringstream text;
  text << file.rdbuf();
  return mutate(text.str(), kinds.at(kind), seed);
}

}  // namespace
}  // namespace planverify::oracle

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: mutate PLAN drop|swap|shift|weaken SEED\n", stderr);
    return 2;
  }
  try {
    if (const auto mutant = planverify::oracle::mutantOf(argv[1], argv[2], argv[3])) {
      fmt::print("{}", *mutant);
      return 0;
    }
    fmt::print(stderr, "{}: nothing to {}\n", argv[1], argv[2]);
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[1], error.what());
    return 2;
  }
}
