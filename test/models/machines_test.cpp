// Presets, machine files, other tools' files, routes and parallel layouts.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "models/load.h"
#include "models/machine_file.h"
#include "models/mapping.h"
#include "models/presets.h"
#include "test/corpus.h"
#include "test/refusal.h"

namespace planverify::models {
namespace {

using planverify::test::refusal;
using testing::HasSubstr;

Machine machineOf(const std::string& lines) { return parseMachine("schema: 1\n" + lines, "m.yml"); }

/// The resources crossed, with their rates in GB/s if asked.
std::string routeOf(const Topology& topology, std::uint32_t from, std::uint32_t to, bool withRates = false) {
  std::vector<std::string> names;
  for (const ResourceId id : topology.route(Rank{from}, Rank{to}).resources) {
    names.push_back(withRates ? fmt::format("{:g}", topology.cluster().capacities[id].bytesPerSecond / 1e9)
                              : topology.nameOf(id));
  }
  return fmt::format("{}", fmt::join(names, " "));
}

TEST(Presets, AreCompleteAndJoinEveryPairOnThreeNodes) {
  EXPECT_THAT(presetNames(), testing::IsSupersetOf({"dgx1-v100", "a100-ndv4", "h100-ndv5", "h200", "b200",
                                                    "gb200-nvl72", "mi250x", "mi300x", "mi350x", "pcie-rtx",
                                                    "intel-max", "xeon-dsa", "kunlun-p800"}));
  for (const std::string& name : presetNames()) {
    SCOPED_TRACE(name);
    const Machine machine = presetMachine(name);
    for (const std::string& parameter : parameterNames()) {
      Machine changed = machine;
      const bool isOptional = refusal([&] { setParameter(changed, {parameter, "none"}); }) == "accepted";
      EXPECT_TRUE(isOptional || findParameter(machine, parameter) != nullptr) << parameter;
    }
    EXPECT_EQ(std::ranges::count(machine.parameters, Provenance::Given, &Parameter::provenance), 0);
    const std::uint32_t ranks = 3 * machine.devicesPerNode;
    const Topology topology(machine, ranks);
    for (std::uint32_t to = 1; to < ranks; ++to) ASSERT_NE(routeOf(topology, 0, to), "");
    EXPECT_EQ(topology.hasSwitchReduction(), name.starts_with('h') || name.find("b200") != std::string::npos);
    EXPECT_EQ(writeMachine(parseMachine(writeMachine(machine))), writeMachine(machine));
  }
}

TEST(Presets, HaveTheirMakersWiring) {
  EXPECT_EQ(routeOf(makePreset("dgx1-v100", 8), 0, 3, true), "47.9");
  EXPECT_EQ(routeOf(makePreset("dgx1-v100", 8), 0, 7, true), "47.9 47.9");
  EXPECT_EQ(routeOf(makePreset("mi250x", 8), 0, 1, true), "142.2");
  EXPECT_EQ(routeOf(makePreset("intel-max", 12), 0, 2, true), "185 15");
  EXPECT_EQ(routeOf(makePreset("pcie-rtx", 8), 0, 4), "gpu0->cpu0 cpu0->cpu1 cpu1->gpu4");
  EXPECT_EQ(routeOf(makePreset("kunlun-p800", 8), 1, 5), "gpu1->gpu5");
  EXPECT_TRUE(makePreset("gb200-nvl72", 72).canMap(Rank{0}, Rank{71}));
  const Topology xeon = makePreset("xeon-dsa", 9);
  EXPECT_EQ(xeon.memoryOf(Rank{0}), xeon.memoryOf(Rank{7}));
  EXPECT_EQ(xeon.copyEnginesOf(Rank{0}), xeon.copyEnginesOf(Rank{7}));
  EXPECT_NE(xeon.memoryOf(Rank{0}), xeon.memoryOf(Rank{8}));
  EXPECT_EQ(findParameter(xeon.machine(), "msccl.threads")->provenance, Provenance::Assumed);
}

TEST(MachineFile, ExtendsAPresetInYamlOrJson) {
  const Machine yaml =
      machineOf("extends: a100-ndv4\nparameters:\n  nic: {bandwidth: 400Gb/s}\n  link.bandwidth: 0.5x");
  EXPECT_EQ(yaml.nic.bandwidth, Rate{50e9});
  EXPECT_EQ(yaml.link.bandwidth, Rate{137e9});
  EXPECT_EQ(findParameter(yaml, "nic.bandwidth")->provenance, Provenance::Given);
  EXPECT_EQ(findParameter(yaml, "memory.bandwidth")->provenance, Provenance::Sourced);
  const Machine json = parseMachine(
      "\xEF\xBB\xBF{\r\n\t\"schema\":1,\"extends\":\"a100-ndv4\",\r\n\t\"parameters\":"
      R"({"link.bandwidth":"137 GB/s","nic.bandwidth":"400Gb/s"}})",
      "m.yml");
  EXPECT_EQ(writeMachine(json), writeMachine(yaml));
  EXPECT_EQ(machineOf(R"(name: "\ud83d\ude00")").name, "\U0001F600");
  const Machine bare = machineOf("wiring: mesh");
  EXPECT_EQ(std::ranges::count(bare.parameters, Provenance::Assumed, &Parameter::provenance),
            std::ssize(bare.parameters));
}

TEST(MachineFile, DescribesAnyGraph) {
  const Machine machine = machineOf(R"(links:
  - {between: [node0.gpu0..1, node0.gpu0..1], count: 2, bandwidth: 10 GB/s}
  - {between: [[node0.gpu1, node1.gpu0], net0], bandwidth: 3 GB/s, latency: 1us})");
  const Topology topology(machine, 3);
  EXPECT_EQ(routeOf(topology, 0, 2), "node0.gpu0->node0.gpu1 node0.gpu1->net0 net0->node1.gpu0");
  EXPECT_EQ(routeOf(topology, 2, 0, true), "3 3 20");
  EXPECT_EQ(topology.route(Rank{1}, Rank{2}).latency, std::chrono::microseconds(2));
  EXPECT_THAT(refusal([&] { Topology(machine, 4); }), HasSubstr("m has 3"));
  EXPECT_THAT(refusal([&] { Topology(machine, 2, 4); }), HasSubstr("exactly 2 nodes"));
}

TEST(MachineFile, ErrorsGiveTheLineAndTheCause) {
  for (const auto& [lines, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"parameters:\n  nic.latency: 3 GB/s", "m.yml:3: nic.latency: '3 GB/s' is not a duration"},
           {"parameters:\n  nic.colour: red", ":3: nic.colour: there is no such parameter; choose from nic."},
           {"parameters: {node.devices: 0}", "'0' is not a count"},
           {"extend: h200", ":2: 'extend' is not one of"},
           {"extends: h201", "the presets are"},
           {"name: a\nname: b", ":3: 'name' is given twice"},
           {"fabric: [", "not YAML or JSON"},
           {"links:\n- [gpu0, gpu2]", "no link reaches gpu1"},
           {"links:\n- [gpu0, gpu1]\n- [gpu1, gpu0]", ":4: gpu1 and gpu0 are already linked"},
           {"links: [[gpu0, gpu1], [gpu2, gpu3]]", "join gpu2 to gpu0"},
           {"links: [[gpu0, tpu1]]", "'tpu1' names no part"},
           {"links: [[gpu0..65535, gpu0..65535]]", "limit"},
           {"links: &a [*a]", "aliases"},
           {"extends: mi250x\nparameters: {node.devices: 4}", "inherited links join 8"}}) {
    EXPECT_THAT(refusal([text = lines] { (void)machineOf(text); }), HasSubstr(message));
  }
  EXPECT_THAT(refusal([] { (void)parseMachine("schema: 2"); }), HasSubstr("reads schema 1"));
  EXPECT_THAT(refusal([] { (void)parseMachine("name: m"); }), HasSubstr("add \"schema\": 1"));
  EXPECT_THAT(refusal([] { (void)parseMachine(std::string("s\0c\0", 4)); }), HasSubstr("UTF-16"));
}

Topology clusterOf(const std::string& fabric, const std::string& parameters,
                   const std::vector<Change>& changes = {}) {
  return {
      machineOf(fmt::format(
          "fabric: {}\nparameters: {{node.devices: 2, nic.bandwidth: 10GB/s, link.bandwidth: 99GB/s, {}}}",
          fabric, parameters)),
      32, std::nullopt, changes};
}

TEST(Fabrics, RouteAsTheirShapeSays) {
  const Topology tree = clusterOf("fat-tree", "fabric.oversubscription: '4:1', fabric.spines: 2");
  EXPECT_EQ(routeOf(tree, 0, 7, true), "10 10");
  EXPECT_EQ(routeOf(tree, 0, 8, true), "10 10 10 10");  // 8 NICs of 10, over 4, over 2 spines.
  EXPECT_THAT(routeOf(tree, 0, 8), HasSubstr("spine0"));
  EXPECT_THAT(routeOf(tree, 1, 9), HasSubstr("spine1"));
  const Topology rail = clusterOf("rail", "");
  EXPECT_EQ(routeOf(rail, 1, 31), "node0.nic1->leaf1 leaf1->node15.nic1");
  EXPECT_EQ(routeOf(rail, 0, 31, true), "10 320 320 10");
  EXPECT_EQ(routeOf(clusterOf("rail-only", ""), 0, 31),
            "node0.gpu0->node0.switch0 node0.switch0->node0.gpu1 node0.nic1->leaf1 leaf1->node15.nic1");
  EXPECT_EQ(routeOf(clusterOf("torus", "fabric.shape: 4x4"), 0, 14),
            "node0.nic0->net0 net0->net3 net3->net7 net7->node7.nic0");
  EXPECT_EQ(routeOf(clusterOf("flat", "nic.count: 1"), 1, 3), "node0.nic0->net0 net0->node1.nic0");
}

TEST(Changes, SlowOrFailOnePart) {
  EXPECT_EQ(routeOf(clusterOf("flat", "", {{"nic3", 0.5}}), 0, 3, true), "10 5");
  EXPECT_EQ(routeOf(clusterOf("flat", "", {{.target = "switch0-gpu1", .bandwidth = Rate{7e9}}}), 0, 1, true),
            "99 7");
  EXPECT_EQ(routeOf(clusterOf("flat", "", {{"node0.nic0", 0}}), 0, 2, true), "99 99 10 10");
  EXPECT_THAT(routeOf(clusterOf("fat-tree", "fabric.spines: 2", {{"leaf1-spine0", 0}}), 0, 8),
              HasSubstr("spine1"));
  EXPECT_THAT(
      refusal([] {
        routeOf(clusterOf("fat-tree", "", {{"spine0", 0}}), 0, 8);
      }),
      HasSubstr("from node0.gpu0 (rank 0) to node4.gpu0 (rank 8), and none is left on m without spine0"));
  EXPECT_EQ(Topology(presetMachine("mi300x"), 4, std::nullopt, {{"gpu1", 0}}).deviceOf(Rank{1}), 2);
  EXPECT_THAT(refusal([] { clusterOf("flat", "", {{"nic32", 0}}); }), HasSubstr("node0.nic0 to node15.nic1"));
}

TEST(Import, TellsASwitchFromDirectLinks) {
  const auto uniform = [](int gpus, const std::string& cell, const std::optional<std::string>& base = {}) {
    std::string text;
    for (int row = -1; row < gpus; ++row) {
      text += row < 0 ? "" : fmt::format("\nGPU{}", row);
      for (int gpu = 0; gpu < gpus; ++gpu)
        text += fmt::format(" {}", row < 0 ? fmt::format("GPU{}", gpu) : row == gpu ? "X" : cell);
    }
    return routeOf(Topology(parseMachine(text, "m", base), 2), 0, 1, true);
  };
  EXPECT_EQ(uniform(8, "NV12"), "274 274");
  EXPECT_EQ(uniform(4, "NV4"), "91.3333");
  EXPECT_EQ(uniform(16, "NV6"), "143.7 143.7");
  EXPECT_EQ(uniform(8, "NV18", "b200"), "746 746");
  EXPECT_THAT(refusal([&] { uniform(2, "QQ"); }), HasSubstr("m:2: 'QQ' from 'GPU0' to 'GPU1'"));
}

class Topologies : public test::CorpusTest {
 protected:
  [[nodiscard]] std::string textOf(const std::string& file) const {
    return std::string(test::load(root / "topologies" / file)->text());
  }
  [[nodiscard]] std::vector<test::Row> manifest() const {
    return test::readTable(root / "topologies/MANIFEST.tsv");
  }
};

/// All that was read, or why nothing was.
std::string readingOf(const std::string& text) {
  std::string reading;
  const std::string refused = refusal([&] {
    const Machine machine = parseMachine(text);
    reading = fmt::format("{}{}", fmt::join(machine.warnings, "\n"), writeMachine(machine));
  });
  return refused + reading;
}

std::string replaced(std::string_view text, char from, const std::string& to) {
  return fmt::format("{}", fmt::join(split(text, from), to));
}

TEST_F(Topologies, AreReadOrRefusedAsTheManifestSays) {
  ASSERT_GE(manifest().size(), 37);
  for (const test::Row& row : manifest()) {
    SCOPED_TRACE(row.at("file"));
    const std::string text = textOf(row.at("file"));
    const std::string reading = readingOf(text);
    for (const std::string& variant :
         {replaced(text, '\n', "\r\n"), replaced(text, ' ', "\t"), replaced(text, '\t', "    "),
          "\xEF\xBB\xBF\x1B[4m" + replaced(text, '\n', "\x1B[0m \n\x1B[1;32m")}) {
      EXPECT_EQ(readingOf(variant), reading);
    }
    if (row.at("expected") == "reject") {
      EXPECT_THAT(reading, testing::ContainsRegex("^machine:[0-9]+: .*; "));
      continue;
    }
    const Machine machine = parseMachine(text);
    EXPECT_EQ(machine.format, row.at("format"));
    EXPECT_EQ(!machine.warnings.empty(), row.at("expected") == "accept-warn");
    EXPECT_EQ(writeMachine(parseMachine(writeMachine(machine))), writeMachine(machine));
    const std::string& listed = row.at("devices");
    const std::size_t devices =
        listed.starts_with("as ") ? 8 : std::stoul(listed.substr(listed.find('=') + 1));
    const Topology topology(machine, devices);
    EXPECT_EQ(topology.deviceCount(), devices);
    for (std::uint32_t to = 1; to < devices; ++to) ASSERT_NE(routeOf(topology, to, 0), "");

    // The manifest lists direct links as "2 links: 0-3 0-4; 1 link: 0-1".
    std::set<std::string> direct;
    for (const Wire& wire : machine.layout.wires) {
      if (std::max(wire.a.kind, wire.b.kind) == PartKind::Device)
        direct.insert(fmt::format("{}-{} x{}", wire.a.number, wire.b.number, wire.count));
    }
    if (row.at("links").find("link: 0-") == std::string::npos) continue;
    std::set<std::string> expected;
    std::string_view count;
    for (const std::string_view word : words(row.at("links"), " ;,")) {
      if (word.size() == 1) count = word;
      if (word.find('-') != std::string_view::npos) expected.insert(fmt::format("{} x{}", word, count));
    }
    EXPECT_EQ(direct, expected);
  }
}

TEST_F(Topologies, HaveTheManifestsRates) {
  struct Case {
    const char* file;
    std::uint32_t from;
    std::uint32_t to;
    const char* rates;
  };
  for (const auto& [file, from, to, rates] :
       std::initializer_list<Case>{{"nccl-xml/azure-ncv4.xml", 0, 1, "12 16 12"},
                                   {"nccl-xml/azure-ndv2.xml", 0, 8, "24 24 22.5 22.5 24 24"},
                                   {"nccl-xml/aws-p4d.xml", 0, 8, "12 12 22.5 22.5 12 12"},
                                   {"nccl-xml/b200-dump.xml", 0, 7, "721.8 721.8"},
                                   {"nccl-xml/b200-dump.xml", 0, 8, "48 12 50 50 12 48"},
                                   {"nccl-xml/b200-hand-edited.xml", 0, 7, "5052.6 5052.6"},
                                   {"nccl-xml/rccl-gfx940-4.xml", 0, 4, "48 24 25000 25000 24 48"},
                                   {"nccl-xml/rccl-mi300x-8.xml", 2, 5, "48"},
                                   {"nccl-xml/rccl-mi250-8.xml", 0, 4, "72"},
                                   {"nccl-xml/rccl-mi100-two-hives.xml", 4, 7, "24"},
                                   {"nvidia-smi/rtx4090-pcie-tabs.txt", 0, 3, "20.7 20.7"},
                                   {"nvidia-smi/five-gpu-pcie-spaces.txt", 0, 3, "20.7 32 20.7"},
                                   {"xpu-smi/intel-max-2x2.txt", 0, 2, "185 60"},
                                   {"xpu-smi/kunlun-8-asymmetric.txt", 0, 4, "31.15 31.15 31.15"},
                                   {"astra-sim/hgx-h100-8.yml", 0, 1, "429.497 429.497"},
                                   {"astra-sim/hgx-h100-16.yml", 0, 9, "429.497 429.497 53.6871"},
                                   {"astra-sim/torus-4x8.yml", 0, 31, "85.8993 85.8993"},
                                   {"astra-sim/three-dims-64.yml", 0, 63, "214.748 53.6871 53.6871 107.374"},
                                   {"simai/Spectrum-X_32g_8gps_200Gbps_A100", 0, 1, "300 300"},
                                   {"simai/Spectrum-X_32g_8gps_200Gbps_A100", 0, 9, "25 50 50 25"},
                                   {"simai/DCN+SingleToR_16g_8gps_400Gbps_H100", 0, 9, "50 50"}}) {
    const Topology topology(parseMachine(textOf(file)), to + 1);
    const std::string route = routeOf(topology, from, to, true);
    // Of like routes, the hops may come in any order.
    EXPECT_THAT(words(route), testing::UnorderedElementsAreArray(words(rates))) << file;
  }
  const Topology astra(parseMachine(textOf("astra-sim/hgx-h100-8.yml")), 2);
  EXPECT_EQ(astra.route(Rank{0}, Rank{1}).latency, Duration(2 * 936'250));
  const Topology shared(parseMachine(textOf("nccl-xml/azure-ndv4.xml")), 16);
  std::set<ResourceId> nics;
  for (std::uint32_t rank = 0; rank < 8; ++rank)
    nics.insert(shared.route(Rank{rank}, Rank{rank + 8}).resources.at(2));
  EXPECT_EQ(nics.size(), 8);
}

TEST_F(Topologies, DamagedOnesAreReadOrRefusedButNeverCrash) {
  std::mt19937 random(1);
  int accepted = 0;
  for (const test::Row& row : manifest()) {
    const std::string whole = textOf(row.at("file"));
    for (int round = 0; round < 40; ++round) {
      std::string text = whole;
      const std::size_t at = random() % text.size();
      const std::string inserted =
          round % 2 == 0 ? text.substr(random() % text.size(), 6) : std::to_string(random() % 40);
      text.replace(at, round % 8 == 0 ? text.size() : random() % 4, inserted);
      const std::string outcome = refusal([&] { routeOf(Topology(parseMachine(text), 2), 0, 1); });
      accepted += outcome == "accepted" ? 1 : 0;
      EXPECT_NE(outcome, "");
    }
  }
  EXPECT_GT(accepted, 100);
}

/// The groups of one rank, or of all.
std::string groups(const std::string& layout, const std::string& kinds,
                   std::optional<std::uint32_t> rank = {}) {
  std::string text;
  for (const std::string_view kind : words(kinds)) {
    for (const std::vector<Rank>& group : groupsOf(parseMapping(layout), parseParallelism(kind))) {
      if (rank && std::ranges::count(group, Rank{*rank}) == 0) continue;
      for (const Rank member : group)
        text += fmt::format("{}{}", member == group.front() ? '[' : ',', indexOf(member));
      text += ']';
    }
  }
  return text;
}

TEST(Mapping, GivesTensorRtLlmsGroupsInBothOrders) {
  EXPECT_EQ(groups("tp=2,pp=2,cp=2", "tp cp pp", 3), "[1,3][2,3][3,7]");
  EXPECT_EQ(groups("tp=2,pp=2,cp=2,order=older", "tp cp pp", 3), "[2,3][1,3][3,7]");
  EXPECT_EQ(groups("tp=2,pp=2,cp=4", "tp cp pp", 9), "[9,13][8,9,10,11][1,9]");
  EXPECT_EQ(groups("tp=2,pp=2,cp=4,order=older", "tp cp pp", 9), "[8,9][9,11,13,15][1,9]");
  EXPECT_EQ(groups("tp=2,pp=4", "tp pp", 6), "[6,7][0,2,4,6]");
  EXPECT_EQ(groups("tp=2,pp=4,order=older", "tp pp", 6), "[6,7][0,2,4,6]");
  EXPECT_EQ(groups("tp=8,moe_tp=2,moe_ep=4", "moe_ep moe_tp"), "[0,1,2,3][4,5,6,7][0,4][1,5][2,6][3,7]");
  EXPECT_EQ(groups("tp=8,pp=2,moe_ep=4", "moe_ep moe_tp", 9), "[8,9,10,11][9,13]");
  EXPECT_EQ(groups("tp=4,moe_cluster=2", "moe_cluster moe_tp"), "[0,1][2,3][0,2][1,3]");
  EXPECT_EQ(groups("tp=2,cp=2", "moe_tp"), "[0,1,2,3]");
  EXPECT_EQ(groups("tp=2,cp=2,order=older", "moe_tp"), "[0,1][2,3]");
  EXPECT_EQ(groups("tp=2,cp=2,moe_tp=1,order=older,cp_type=helix", "moe_ep"), "[0,1,2,3]");
  for (const char* layout :
       {"tp=8,moe_ep=3", "tp=8,moe_ep=2,moe_cluster=2", "tp=2,cp=2,moe_ep=2,cp_type=ring",
        "tp=2,cp=2,moe_ep=2,order=older", "tp=0", "dp=2", "tp", "tp=2,tp=2", "tp=65536,pp=2"}) {
    EXPECT_NE(refusal([&] { (void)parseMapping(layout); }), "accepted") << layout;
  }
}

}  // namespace
}  // namespace planverify::models
