#include "test/sketch.h"

#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "test/oracle/json_plan.h"
#include "test/oracle/xml_plan.h"

namespace planverify::test {
namespace {

using namespace oracle;
using Words = std::vector<std::string>;

Words split(const std::string& text, std::string_view separator) {
  Words parts;
  for (std::size_t from = 0, to = 0; to != std::string::npos; from = to + separator.size()) {
    to = text.find(separator, from);
    parts.push_back(text.substr(from, to - from));
  }
  return parts;
}

Words wordsOf(const std::string& text) {
  Words words;
  std::istringstream in(text);
  for (std::string word; in >> word;) words.push_back(word);
  return words;
}

std::string choose(std::string text, bool bad) {
  for (std::size_t open = 0; (open = text.find('[')) != std::string::npos;) {
    const std::size_t length = text.find(']', open) - open;
    text.replace(open, length + 1, split(text.substr(open + 1, length - 1), "~").at(bad ? 1 : 0));
  }
  return text;
}

class Sketch {
 public:
  explicit Sketch(const std::string& text) {
    const std::size_t colon = text.find(": ");
    const Words header = wordsOf(text.substr(0, colon));
    collective_ = header.front();
    for (const std::string& word : header) settings_[split(word, "=").front()] = split(word, "=").back();
    bodies_ = split(boost::replace_all_copy(text.substr(colon + 2), "sync", "nop; signal; wait; nop"), "||");
    call_ = {collectiveNamed(collective_), number("ranks", std::max(2, static_cast<int>(bodies_.size()))),
             has("inplace")};
    call_.elements = number("chunks", call_.hasShares() ? call_.ranks : 1);
  }

  [[nodiscard]] std::string write() const { return has("xml") ? writeXml() : writeJson(); }

 private:
  [[nodiscard]] bool has(const std::string& key) const { return settings_.contains(key); }
  [[nodiscard]] int number(const std::string& key, int otherwise) const {
    return has(key) ? std::stoi(settings_.at(key)) : otherwise;
  }
  [[nodiscard]] std::string text(const std::string& key, const char* otherwise) const {
    return has(key) ? settings_.at(key) : otherwise;
  }
  [[nodiscard]] int next(int rank) const { return (rank + 1) % call_.ranks; }
  [[nodiscard]] int previous(int rank) const { return (rank + call_.ranks - 1) % call_.ranks; }
  [[nodiscard]] Words blocksOf(int rank) const { return split(bodies_[rank % bodies_.size()], "|"); }

  [[nodiscard]] Operand operand(std::string word, int rank) const {
    Operand result{{rank}};
    if (word[0] == '>') result.first.rank = next(rank);
    for (int member = 0; word[0] == '*' && member < call_.ranks; ++member) result.group.push_back(member);
    const Words parts = split(word.erase(0, word.find_first_of("ios")), ":");
    result.first.buffer = word[0] == 'i' ? Buffer::Input : word[0] == 'o' ? Buffer::Output : Buffer::Scratch;
    result.first.index = word[1] == 'r' ? rank : word[1] == 'p' ? next(rank) : std::stoi(parts[0].substr(1));
    if (parts.size() > 1) result.chunks = std::stoi(parts[1]);
    return result;
  }

  [[nodiscard]] JsonOp jsonOp(const Words& words, int rank) const {
    JsonOp op{words.front()};
    std::vector<int> numbers;
    std::vector<int> ordinals;
    std::vector<Operand>* list = &op.sources;
    for (const std::string& word : Words(words.begin() + 1, words.end())) {
      if (word == "->") {
        list = &op.targets;
      } else if (word == "port") {
        op.link = Link::Port;
      } else if (word[0] == '#') {
        ordinals.push_back(std::stoi(word.substr(1)));
      } else if (word.find('/') != std::string::npos) {
        op.slice = std::stoi(word);
        op.slices = std::stoi(split(word, "/")[1]);
      } else if (std::isdigit(word[0]) != 0) {
        numbers.push_back(std::stoi(word));
      } else {
        list->push_back(operand(word, rank));
        if (op.link == Link::None && (word[0] == '*' || word[0] == '>'))
          op.link = word[0] == '*' ? Link::Switch : Link::Memory;
      }
    }
    if (op.usesChannelsOnly() || op.link == Link::Port || op.is("pws", "pwsf")) {
      if (op.link == Link::None) op.link = Link::Memory;
      if (ordinals.empty()) ordinals.resize(std::max<std::size_t>(1, op.targets.size()));
      for (const int ordinal : ordinals)
        op.channels.push_back({op.is("wait", "rlxwait") ? previous(rank) : next(rank), ordinal});
    }
    if (op.is("barrier")) std::tie(op.barrierId, op.barrierBlocks) = std::pair(numbers.at(0), numbers.at(1));
    if (op.is("pipeline"))
      std::tie(op.unitBytes, op.loopChunks) = std::pair(numbers.at(0), numbers.size() > 1 ? numbers[1] : 1);
    if (op.is("sem_acquire", "sem_release")) op.semaphores = numbers;
    return op;
  }

  [[nodiscard]] std::string writeJson() const {
    JsonPlan plan{has("g1"),     call_.collective,        call_.inPlace,      has("ll"),
                  has("double"), number("threads", 1024), number("align", 16)};
    plan.otherKeys = fmt::format(
        R"("name": "sketch", "reuse_resources": {}, "min_message_size": {}, "max_message_size": {}, )",
        has("reuse"), text("min", "0"), text("max", "18446744073709551615"));
    for (int rank = 0; rank < call_.ranks; ++rank) {
      JsonRank& made = plan.ranks.emplace_back(
          JsonRank{call_.size(Buffer::Input), call_.size(Buffer::Output), number("scratch", 0)});
      for (const std::string& initial : has("sems") ? split(text("sems", ""), ",") : Words{})
        made.semaphores.push_back(std::stoi(initial));
      for (const std::string& block : blocksOf(rank)) {
        std::vector<JsonOp>* list = &made.blocks.emplace_back();
        for (const std::string& line : split(block, ";")) {
          const Words words = wordsOf(line);
          if (words.empty()) continue;
          if (words[0] != "end") list->push_back(jsonOp(words, rank));
          if (words[0] == "pipeline" || words[0] == "end")
            list = words[0] == "end" ? &made.blocks.back() : &list->back().body;
        }
      }
    }
    return writeJsonPlan(plan);
  }

  void addStep(const Words& words, int rank, XmlBlock& block) const {
    XmlStep step{.type = words.front(), .chunks = words.front() == "nop" ? 0 : 1};
    bool isTarget = false;
    for (const std::string& word : Words(words.begin() + 1, words.end())) {
      if (word == "->" || word == "publish") {
        (word == "->" ? isTarget : step.publishes) = true;
      } else if (word[0] == '#') {
        block.channel = std::stoi(word.substr(1));
      } else if (word.starts_with("after=")) {
        step.awaitedBlock = std::stoi(word.substr(6));
        step.awaitedStep = std::stoi(split(word, ".")[1]);
      } else {
        const Operand named = operand(word, rank);
        (isTarget ? step.targetBuffer : step.sourceBuffer) = named.first.buffer;
        (isTarget ? step.target : step.source) = named.first.index;
        step.chunks = named.chunks;
      }
    }
    if (step.sends()) block.sendPeer = next(rank);
    if (step.receives() && step.type != "ra") block.receivePeer = previous(rank);
    block.steps.push_back(step);
  }

  [[nodiscard]] std::string writeXml() const {
    XmlPlan plan{collective_, has("ll") ? "LL" : "Simple", 1, call_.elements, call_.inPlace, !call_.inPlace};
    plan.otherAttributes =
        fmt::format(R"( name="sketch" minBytes="{}" maxBytes="{}")", text("min", "0"), text("max", "0"));
    for (int rank = 0; rank < call_.ranks; ++rank) {
      XmlRank& made = plan.ranks.emplace_back(
          XmlRank{call_.size(Buffer::Input), call_.size(Buffer::Output), number("scratch", 0)});
      for (const std::string& block : blocksOf(rank)) {
        made.blocks.emplace_back();
        for (const std::string& line : split(block, ";")) {
          if (!wordsOf(line).empty()) addStep(wordsOf(line), rank, made.blocks.back());
        }
        plan.channels = std::max(plan.channels, made.blocks.back().channel + 1);
      }
    }
    return writeXmlPlan(plan);
  }

  std::string collective_;
  std::map<std::string, std::string> settings_;
  Words bodies_;
  Call call_;
};

}  // namespace

std::string sketch(std::string_view text, bool bad) { return Sketch(choose(std::string(text), bad)).write(); }

}  // namespace planverify::test
