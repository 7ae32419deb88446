// Changes whole words, numbers and elements of JSON, XML, YAML or a table, so that inputs get past the
// syntax.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "test/oracle/dice.h"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

namespace planverify::fuzz {
namespace {

using oracle::Dice;
using Pieces = std::vector<std::string_view>;

bool isDigit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool isLetter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// Runs of letters, and numbers.
Pieces tokensOf(std::string_view text) {
  Pieces tokens;
  for (std::size_t at = 0, end = 1; at < text.size(); at = end++) {
    const bool isNumber = isDigit(text[at]) || (text[at] == '-' && end < text.size() && isDigit(text[end]));
    if (!isNumber && !isLetter(text[at])) continue;
    while (end < text.size() && (isNumber ? isDigit(text[end]) : isLetter(text[end]))) ++end;
    tokens.push_back(text.substr(at, end - at));
  }
  return tokens;
}

/// JSON's objects and XML's elements; in other texts, the lines.
Pieces elementsOf(std::string_view text) {
  const bool isXml = text.starts_with('<');
  const bool isJson = text.starts_with('{');
  Pieces elements;
  std::vector<std::size_t> open{0};
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view pair = text.substr(at, 2);
    if (isXml ? pair[0] == '<' && pair != "</" : isJson && pair[0] == '{') open.push_back(at);
    const bool closes = isXml ? pair == "</" || pair == "/>" : pair[0] == (isJson ? '}' : '\n');
    if (!closes || open.empty()) continue;
    const std::size_t end = isXml ? std::min(text.find('>', at), text.size() - 1) + 1 : at + 1;
    elements.push_back(text.substr(open.back(), end - open.back()));
    open.pop_back();
    if (!isXml && !isJson) open.push_back(end);
  }
  return elements;
}

/// An element's first word.
std::string_view kindOf(std::string_view element) {
  const Pieces tokens = tokensOf(element.substr(0, 64));
  return tokens.empty() ? "" : tokens.front();
}

std::string_view oneLike(std::string_view element, Pieces others, Dice& dice) {
  std::erase_if(others, [&](std::string_view other) { return kindOf(other) != kindOf(element); });
  return others.empty() ? element : dice.pick(others);
}

std::string replaced(std::string_view text, std::string_view piece, std::string_view with) {
  return std::string(text).replace(piece.data() - text.data(), piece.size(), with);
}

std::string numberNear(std::string_view token, Dice& dice) {
  std::int32_t number = 0;
  std::from_chars(token.begin(), token.end(), number);
  switch (dice.below(5)) {
    case 0: return std::to_string(dice.between(-1, 4));
    case 1: return std::to_string(std::int64_t{number} + dice.pick({-1, 1}));
    case 2: return std::to_string(std::int64_t{number} * dice.pick({2, 3, 16, 1000}));
    case 3: {
      const std::uint64_t power = 1ULL << dice.pick({5, 6, 7, 8, 10, 15, 16, 20, 21, 30, 31, 32, 38, 63});
      return std::to_string(power - dice.below(2));
    }
    default:
      return dice.pick({"0", "0.5", "0.000000001", "1e-300", "1e300", "1e400", "nan", "inf", "-2147483647",
                        "18446744073709551615", "99999999999999999999999999999999999999", "null", "[]", ""});
  }
}

/// The words that have followed each word in any input: op names after `name`, keys after values.
class Vocabulary {
 public:
  void learn(const Pieces& tokens) {
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      std::vector<std::string>& known = followers_[std::string(tokens[i - 1])];
      if (isLetter(tokens[i][0]) && known.size() < 64 && std::ranges::count(known, tokens[i]) == 0)
        known.emplace_back(tokens[i]);
    }
  }

  std::string after(std::string_view word, Dice& dice) {
    const std::vector<std::string>& known = followers_[std::string(word)];
    return known.empty() ? "" : dice.pick(known);
  }

 private:
  std::map<std::string, std::vector<std::string>> followers_;
};

std::string withTokenChanged(std::string_view text, const Pieces& tokens, Dice& dice) {
  static Vocabulary vocabulary;
  if (dice.percent(20)) vocabulary.learn(tokens);
  std::size_t chosen = 0;
  std::string with;
  // Keys have few rivals, and so are mostly passed over.
  for (int tries = 0; tries < 8 && (chosen == 0 || with == tokens[chosen]); ++tries) {
    chosen = 1 + dice.below(tokens.size() - 1);
    with = isLetter(tokens[chosen][0]) ? vocabulary.after(tokens[chosen - 1], dice)
                                       : numberNear(tokens[chosen], dice);
  }
  // The same change in every rank keeps a plan's halves matched.
  const bool everywhere = dice.percent(40);
  std::string changed(text);
  for (std::size_t i = tokens.size() - 1; i > 0; --i) {
    if (i == chosen || (everywhere && tokens[i] == tokens[chosen] && tokens[i - 1] == tokens[chosen - 1]))
      changed.replace(tokens[i].data() - text.data(), tokens[i].size(), with);
  }
  return changed;
}

/// Drops an element, replaces it, or gives it a neighbour, with one of its kind from `donor`.
std::string withElementChanged(std::string_view text, std::string_view donor, Dice& dice) {
  const Pieces elements = elementsOf(text);
  if (elements.empty()) return std::string(text);
  const std::string_view element = dice.pick(elements);
  const std::string other(oneLike(element, elementsOf(donor), dice));
  const std::string comma = text.starts_with('{') ? "," : "";
  const std::size_t at = element.data() - text.data();
  switch (dice.below(3)) {
    case 0: return replaced(text, element, other);
    case 1: return replaced(text, element, other + comma + std::string(element));
    default: return replaced(text, text.substr(at, element.size() + comma.size()), "");
  }
}

std::size_t put(const std::string& text, char* data, std::size_t room) { return text.copy(data, room); }

}  // namespace
}  // namespace planverify::fuzz

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  using namespace planverify::fuzz;
  Dice dice(seed);
  const std::string_view text(data, size);
  const Pieces tokens = tokensOf(text);
  if (tokens.size() < 2 || dice.percent(20)) return LLVMFuzzerMutate(data, size, room);
  return put(dice.percent(75) ? withTokenChanged(text, tokens, dice) : withElementChanged(text, text, dice),
             data, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const char* first, std::size_t firstSize, const char* second,
                                                 std::size_t secondSize, char* data, std::size_t room,
                                                 unsigned seed) {
  using namespace planverify::fuzz;
  Dice dice(seed);
  return put(withElementChanged({first, firstSize}, {second, secondSize}, dice), data, room);
}
