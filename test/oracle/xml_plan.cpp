#include "test/oracle/xml_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <pugixml.hpp>
#include <set>

namespace planverify::oracle {
namespace {

/// The runtimes read integers with an automatic base.
int numberIn(const pugi::xml_node& node, const char* key) {
  require(!node.attribute(key).empty(), "a mandatory attribute is missing");
  return static_cast<int>(std::strtol(node.attribute(key).value(), nullptr, 0));
}

template <typename Read>
auto readById(const pugi::xml_node& parent, const char* tag, const Read& read) {
  const auto children = parent.children(tag);
  std::vector<decltype(read(parent))> items(std::distance(children.begin(), children.end()));
  for (const pugi::xml_node& child : children) items.at(numberIn(child, "id")) = read(child);
  return items;
}

XmlBlock readBlock(const pugi::xml_node& tb) {
  static const std::set<std::string> kTypes{"s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", "nop"};
  XmlBlock block{numberIn(tb, "send"), numberIn(tb, "recv"), numberIn(tb, "chan")};
  for (const pugi::xml_node& step : tb.children("step")) {
    block.steps.push_back({step.attribute("type").value(), bufferNamed(step.attribute("srcbuf").value()),
                           numberIn(step, "srcoff"), bufferNamed(step.attribute("dstbuf").value()),
                           numberIn(step, "dstoff"), numberIn(step, "cnt"), numberIn(step, "depid"),
                           numberIn(step, "deps"), numberIn(step, "hasdep") != 0});
    require(kTypes.contains(block.steps.back().type), "unknown step type");
  }
  return block;
}

XmlRank readRank(const pugi::xml_node& gpu) {
  return {numberIn(gpu, "i_chunks"), numberIn(gpu, "o_chunks"), numberIn(gpu, "s_chunks"),
          readById(gpu, "tb", readBlock)};
}

std::string writeBlock(const XmlBlock& block, int id) {
  std::string text = fmt::format("    <tb id=\"{}\" send=\"{}\" recv=\"{}\" chan=\"{}\">\n", id,
                                 block.sendPeer, block.receivePeer, block.channel);
  int position = 0;
  for (const XmlStep& step : block.steps) {
    text += fmt::format(R"(      <step s="{}" type="{}" srcbuf="{}" srcoff="{}" dstbuf="{}" dstoff="{}" )"
                        "cnt=\"{}\" depid=\"{}\" deps=\"{}\" hasdep=\"{:d}\"/>\n",
                        position++, step.type, letterOf(step.sourceBuffer), step.source,
                        letterOf(step.targetBuffer), step.target, step.chunks, step.awaitedBlock,
                        step.awaitedStep, step.publishes);
  }
  return text + "    </tb>\n";
}

}  // namespace

std::int64_t XmlPlan::messageBytes() const {
  if (protocol == "LL") return 32768;
  if (protocol == "LL128") return 576000;
  require(protocol == "Simple", "unknown protocol");
  constexpr std::int64_t kSimple = 2097152;
  return collective == "reduce" || collective == "broadcast" ? kSimple / 4 : kSimple;
}

int XmlPlan::chunksPerMessage(std::int64_t chunkBytes) const {
  return static_cast<int>(std::clamp<std::int64_t>(messageBytes() / chunkBytes, 1, kMostChunksInStep));
}

XmlPlan readXmlPlan(const std::string& text) {
  static const std::set<std::string> kInterpreted{"coll",    "proto",      "nchannels",     "ngpus",
                                                  "inplace", "outofplace", "nchunksperloop"};
  pugi::xml_document document;
  require(document.load_string(text.c_str()), "malformed XML");
  const pugi::xml_node algo = document.child("algo");
  XmlPlan plan{algo.attribute("coll").value(), algo.attribute("proto").value(), numberIn(algo, "nchannels"),
               numberIn(algo, "nchunksperloop"), numberIn(algo, "inplace") != 0};
  plan.outOfPlace = algo.attribute("outofplace").empty() ? !plan.inPlace : numberIn(algo, "outofplace") != 0;
  for (const pugi::xml_attribute& attribute : algo.attributes()) {
    if (kInterpreted.contains(attribute.name())) continue;
    plan.otherAttributes += fmt::format(" {}=\"{}\"", attribute.name(), attribute.value());
  }
  plan.ranks = readById(algo, "gpu", readRank);
  require(!plan.ranks.empty() && numberIn(algo, "ngpus") == static_cast<int>(plan.ranks.size()),
          "ngpus does not count the ranks");
  return plan;
}

std::string writeXmlPlan(const XmlPlan& plan) {
  std::string text = fmt::format(R"(<algo{} proto="{}" nchannels="{}" nchunksperloop="{}" ngpus="{}" )"
                                 "coll=\"{}\" inplace=\"{:d}\" outofplace=\"{:d}\">\n",
                                 plan.otherAttributes, plan.protocol, plan.channels, plan.chunks,
                                 plan.ranks.size(), plan.collective, plan.inPlace, plan.outOfPlace);
  int rankId = 0;
  for (const XmlRank& rank : plan.ranks) {
    text += fmt::format("  <gpu id=\"{}\" i_chunks=\"{}\" o_chunks=\"{}\" s_chunks=\"{}\">\n", rankId++,
                        rank.inputChunks, rank.outputChunks, rank.scratchChunks);
    int blockId = 0;
    for (const XmlBlock& block : rank.blocks) text += writeBlock(block, blockId++);
    text += "  </gpu>\n";
  }
  return text + "</algo>\n";
}

}  // namespace planverify::oracle
