#include "plans/msccl/read.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "plans/msccl/xml_document.h"

namespace planverify::plans::msccl {
namespace {

constexpr std::int64_t kLargestInt = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kLargestLong = std::numeric_limits<std::int64_t>::max();

// As the runtimes' strtol reads it: 010 is 8 and 0x10 is 16.
std::optional<std::int64_t> parseInteger(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const int base = hexadecimal ? 16 : text.size() > 1 && text[0] == '0' ? 8 : 10;
  std::uint64_t value = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + (hexadecimal ? 2 : 0), last, value, base);
  if (error != std::errc{} || end != last) return std::nullopt;
  const auto magnitude = static_cast<std::int64_t>(std::min<std::uint64_t>(value, kLargestLong));
  return negative ? -magnitude : magnitude;
}

class Element {
 public:
  Element(const Source& source, XmlElement element)
      : source_(source), node_(element.node), origin_(element.origin) {}

  [[nodiscard]] Offset offset() const { return XmlElement{node_, origin_}.offset(); }
  [[noreturn]] void fail(const std::string& message) const { source_.fail(offset(), message); }
  [[nodiscard]] bool has(const char* name) const { return !node_.attribute(name).empty(); }

  // The hint makes the look-up constant-time while attributes are asked for in the file's order.
  [[nodiscard]] std::string_view text(const char* name) {
    const pugi::xml_attribute attribute = node_.attribute(name, hint_);
    if (attribute.empty())
      fail(fmt::format("<{}> lacks the attribute {}; add it, or check its spelling", node_.name(), name));
    return attribute.value();
  }

  [[nodiscard]] std::int64_t integer(const char* name, std::int64_t lowest, std::int64_t highest) {
    const std::string_view typed = text(name);
    const std::optional<std::int64_t> value = parseInteger(typed);
    if (!value) fail(fmt::format("{} must be a whole number, not {}", name, quote(typed)));
    if (*value < lowest || *value > highest)
      fail(fmt::format("{} must be from {} to {}, not {}", name, lowest, highest, quote(typed)));
    return *value;
  }

  [[nodiscard]] std::int32_t smallInteger(const char* name, std::int64_t lowest, std::int64_t highest) {
    return static_cast<std::int32_t>(integer(name, lowest, highest));
  }

  [[nodiscard]] auto children(const char* name) const { return node_.children(name); }
  [[nodiscard]] Element child(pugi::xml_node node) const { return {source_, {node, origin_}}; }
  [[nodiscard]] std::int64_t count(const char* name) const {
    return std::distance(children(name).begin(), children(name).end());
  }

 private:
  const Source& source_;
  pugi::xml_node node_;
  std::size_t origin_;
  pugi::xml_attribute hint_;
};

class Reader {
 public:
  explicit Reader(const Source& source) : source_(source) {}

  Plan read(const XmlDocument& document) {
    Element algo(source_, document.root());
    const std::int64_t ranks = algo.integer("ngpus", 1, input_limits::kRanks);
    readSettings(algo);
    if (algo.count("gpu") != ranks) {
      algo.fail(fmt::format("ngpus is {} but there are {} <gpu> elements; make them agree", ranks,
                            algo.count("gpu")));
    }
    plan_.gpus.resize(ranks);
    document.forEachGpu([&](XmlElement gpu) { readGpu({source_, gpu}); });
    return std::move(plan_);
  }

 private:
  void readSettings(Element& algo) {
    plan_.site = {algo.offset()};
    if (algo.has("name")) plan_.name = algo.text("name");
    const std::string_view protocol = algo.text("proto");
    static constexpr std::array kProtocols{Protocol::Simple, Protocol::LL, Protocol::LL128};
    const auto* named =
        std::ranges::find_if(kProtocols, [&](Protocol known) { return nameOf(known) == protocol; });
    if (named == kProtocols.end())
      algo.fail(fmt::format("proto must be Simple, LL or LL128, not {}", quote(protocol)));
    plan_.protocol = *named;
    plan_.collective = algo.text("coll");
    plan_.channels = algo.integer("nchannels", 0, kLargestInt);
    plan_.chunksPerLoop = algo.integer("nchunksperloop", 1, input_limits::kChunks);
    plan_.inPlace = algo.integer("inplace", -kLargestInt, kLargestInt) != 0;
    if (algo.has("outofplace")) plan_.outOfPlace = algo.integer("outofplace", -kLargestInt, kLargestInt) != 0;
    if (algo.has("minBytes")) plan_.minBytes = Bytes{algo.integer("minBytes", 0, kLargestLong)};
    if (algo.has("maxBytes")) plan_.maxBytes = Bytes{algo.integer("maxBytes", 0, kLargestLong)};
    if (algo.has("nthreads")) plan_.threads = algo.integer("nthreads", 0, kLargestInt);
  }

  void readGpu(Element element) {
    const std::int32_t rank = element.smallInteger("id", 0, std::ssize(plan_.gpus) - 1);
    Gpu& gpu = plan_.gpus[idAt<Rank>(rank)];
    if (gpu.site.rank >= 0) element.fail(fmt::format("a second <gpu> has id {}; give each its own", rank));
    gpu.site = {element.offset(), rank};
    gpu.chunks = {element.integer("i_chunks", 0, kLargestInt), element.integer("o_chunks", 0, kLargestInt),
                  element.integer("s_chunks", 0, kLargestInt)};
    if (element.count("copy") > 0)
      gpu.copyElement = Site{element.child(*element.children("copy").begin()).offset(), rank};
    gpu.blocks.resize(element.count("tb"));
    for (const pugi::xml_node node : element.children("tb")) readBlock(element.child(node), gpu);
  }

  void readBlock(Element element, Gpu& gpu) {
    const std::int32_t id = element.smallInteger("id", 0, std::ssize(gpu.blocks) - 1);
    ThreadBlock& block = gpu.blocks[id];
    if (block.site.block >= 0)
      element.fail(fmt::format("a second <tb> of this rank has id {}; give each its own", id));
    block.site = {element.offset(), gpu.site.rank, id};
    block.sendsTo = readPeer(element, "send", gpu);
    block.receivesFrom = readPeer(element, "recv", gpu);
    block.channel = element.smallInteger("chan", 0, kLargestInt);
    const std::int64_t count = element.count("step");
    steps_ += count;
    if (steps_ > input_limits::kOps)
      element.fail(fmt::format("the plan has more than {} steps, the limit; check it at fewer ranks",
                               input_limits::kOps));
    block.steps.reserve(count);
    for (const pugi::xml_node node : element.children("step"))
      block.steps.push_back(readStep(element.child(node), gpu, block));
  }

  std::optional<Rank> readPeer(Element& element, const char* name, const Gpu& gpu) const {
    const std::int64_t peer = element.integer(name, -1, std::ssize(plan_.gpus) - 1);
    if (peer == gpu.site.rank)
      element.fail(fmt::format("{} names the block's own rank; use another rank, or -1 for none", name));
    return peer < 0 ? std::nullopt : std::optional(idAt<Rank>(peer));
  }

  static Step readStep(Element element, const Gpu& gpu, const ThreadBlock& block) {
    Step step{.offset = element.offset(), .number = element.smallInteger("s", 0, kLargestInt)};
    const std::string_view name = element.text("type");
    step.type = std::ranges::find_if(kStepTypes, [&](const StepType& type) { return type.name == name; });
    if (step.type == kStepTypes.end()) {
      element.fail(
          fmt::format("unknown step type {}; use s, r, rcs, rrs, rrc, rrcs, cpy, re or nop", quote(name)));
    }
    if (step.type->sends && !block.sendsTo)
      element.fail("this step sends, but its <tb> has send=\"-1\"; name the peer there");
    if (step.type->receives && !block.receivesFrom)
      element.fail("this step receives, but its <tb> has recv=\"-1\"; name the peer there");
    step.source = readChunk(element, "srcbuf", "srcoff", step.type->readsSource);
    step.target = readChunk(element, "dstbuf", "dstoff", step.type->writesTarget);
    step.count = step.type->isNop() ? element.smallInteger("cnt", -kLargestInt, kLargestInt)
                                    : element.smallInteger("cnt", 0, input_limits::kChunks);
    step.waitBlock = element.smallInteger("depid", -kLargestInt, std::ssize(gpu.blocks) - 1);
    step.waitStep = element.smallInteger("deps", -kLargestInt, kLargestInt);
    step.publishes = element.integer("hasdep", 0, 1) != 0;
    return step;
  }

  static Chunk readChunk(Element& element, const char* bufferKey, const char* indexKey, bool used) {
    const std::string_view letter = element.text(bufferKey);
    const std::optional<Buffer> buffer = bufferLettered(letter);
    if (!buffer) element.fail(fmt::format("{} must be i, o or s, not {}", bufferKey, quote(letter)));
    const std::int64_t bound = used ? input_limits::kChunks : kLargestInt;
    return {*buffer, element.smallInteger(indexKey, used ? -1 : -bound, bound)};
  }

  const Source& source_;
  Plan plan_;
  std::int64_t steps_ = 0;
};

}  // namespace

Plan read(const Source& source) {
  const XmlDocument document(source);
  const XmlElement root = document.root();
  if (std::string_view(root.node.name()) != "algo") {
    source.fail(root.offset(), fmt::format("this is not an MSCCL plan: its root element is {}, not \"algo\"",
                                           quote(root.node.name())));
  }
  if (const pugi::xml_node second = root.node.next_sibling("algo")) {
    source.fail(document.located(second).offset(), "a second <algo>; put each plan in its own file");
  }
  return Reader(source).read(document);
}

}  // namespace planverify::plans::msccl
