#include "test/fuzz/targets.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "models/presets.h"
#include "models/text.h"
#include "plans/gen/generate.h"
#include "test/oracle/random_case.h"
#include "test/sketch.h"
#include "tools/gate/suite.h"

namespace planverify::fuzz {
namespace {

using oracle::Dice;
using plans::Format;

template <class Keep>
Words only(Words all, Keep keep) {
  std::erase_if(all, [&](const std::string& text) { return !keep(text); });
  return all;
}

bool mentions(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <Format format>
Words planSeeds(const Words& literals) {
  Words plans = literals;
  const auto addIfAny = [&](const auto& make) {
    try {
      plans.push_back(make());
    } catch (const std::exception&) {  // Not every literal is a sketch, nor every recipe a plan.
    }
  };
  for (const std::string& literal : only(literals, [](const std::string& text) {
         return mentions(text, ": ") && plans::collectiveNamed(text.substr(0, text.find_first_of(" :"))) !=
                                            plans::Collective::Unknown;
       })) {
    for (const bool bad : {false, true}) addIfAny([&] { return test::sketch(literal, bad); });
  }
  for (std::size_t i = 0; i < plans::gen::algorithmNames().size(); ++i) {
    const auto algorithm = idAt<plans::gen::Algorithm>(i);
    for (const plans::Collective collective : collectivesOf(algorithm))
      addIfAny([&] { return plans::gen::generate({algorithm, collective, 2, {}, format, 1}); });
  }
  for (std::uint64_t seed = 0; seed < 100; ++seed) plans.push_back(oracle::randomCase(seed).text);
  return only(plans, [](const std::string& text) {
    return format == Format::Json ? mentions(text, "\"gpus\"") : mentions(text, "<algo");
  });
}

/// A step's chunks are simulated one message at a time, so a count of thousands is rightly slow.
bool hasLongSteps(std::string_view xml) {
  for (std::size_t at = xml.find("cnt="); at != std::string_view::npos; at = xml.find("cnt=", at + 1)) {
    if (xml.find_first_not_of("0123456789", at + 5) >= at + 9) return true;
  }
  return false;
}

template <Format format>
void runPlan(std::string_view input, Dice& dice) {
  Words runtimes;
  for (const plans::Runtime& runtime : plans::runtimes()) {
    if (runtime.isIdeal || runtime.format == format) runtimes.emplace_back(runtime.name);
  }
  Words plan{kInput, "--format", dice.pick({"text", "json"})};
  if (dice.percent(50)) plan = plan + Words{"--runtime", dice.pick(runtimes)};
  const Words proof = dice.pick<Words>({{},
                                        {},
                                        {},
                                        {"--bytes", "48K"},
                                        {"--bytes", "256G"},
                                        {"--allow", "weak-order,launch"},
                                        {"--topology", "mi300x"},
                                        {"--engine", "z3", "--bytes", "3K"}});
  const Words report{"--report",
                     dice.pick<std::string>({"sarif", "junit", "github", "markdown"}) + "=/dev/null"};
  if (!planverify(Words{"verify", "--timeout", "1s"} + plan + proof + report) || hasLongSteps(input)) return;
  if (dice.percent(30))
    planverify(Words{"fix", "--timeout", "1s", "-o", "/dev/null", dice.pick({"--narrow", "--trim"})} + plan);
  if (dice.percent(10)) planverify(plan + Words{"--timeout", "1s", "--bytes", "48K", "--html", "/dev/null"});
  planverify(Words{"sim"} + plan +
             dice.pick<Words>({{"--bytes", "1,48K"},
                               {"--bytes", "1G", "--dtype", "int8"},
                               {"--bytes", "3M", "--topology", "xeon-dsa"},
                               {"--bytes", "48K", "--why", "--trace", "/dev/null"}}));
}

/// A machine can extend a file, and a table can name one. Only those of the work folder are to be opened.
bool leavesFolder(std::string_view text) {
  for (std::size_t at = text.find('/'); at != std::string_view::npos; at = text.find('/', at + 1)) {
    const bool startsWord = at == 0 || mentions(" \t\r\n\"',;:", text.substr(at - 1, 1));
    if (startsWord && text.substr(at + 1, 1) != ">" && text.substr(at + 1, 1) != " ") return true;
  }
  return mentions(text, "../");
}

/// Hundreds of devices in a node, or of nodes, are within the limits and rightly take seconds.
bool asksForHugeMachine(std::string_view text) {
  for (const std::string_view key : {"devices", "nodes"}) {
    for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
      const std::string_view values = text.substr(at, std::min<std::size_t>(text.find('\n', at) - at, 32));
      const auto isDigit = [](char c, char) { return c >= '0' && c <= '9'; };
      if (std::search_n(values.begin(), values.end(), 3, '0', isDigit) != values.end()) return true;
    }
  }
  return false;
}

void useMachine(const Words& machine, Dice& dice) {
  if (!planverify(Words{"topo", "show", "--format", dice.pick({"text", "json", "svg"})} + machine)) return;
  if (dice.percent(25)) {
    planverify(Words{"topo", "show", "--format", "machine", "-o", "written"} + machine);
    if (!planverify({"topo", "show", "written"})) std::abort();
  }
  planverify(Words{"sim", dice.pick({"ring.json", "ring.xml"}), "--bytes", "4K", "--topology"} + machine +
             dice.pick<Words>({{}, {"--nodes", "2"}, {"--nodes", "4"}, {"--nodes", "2", "--fail", "gpu1"}}));
}

Words machineSeeds(const Words& literals) {
  Words machines;
  for (const std::string& text : literals) {
    if (mentions(text, "schema")) machines.push_back(text);
    if (mentions(text, "extends:") || mentions(text, "links:") || mentions(text, "parameters:"))
      machines.push_back("schema: 1\n" + text);
  }
  return machines;
}

void runMachine(std::string_view input, Dice& dice) {
  if (asksForHugeMachine(input)) return;
  if (!leavesFolder(input)) useMachine({kInput}, dice);
}

Words importSeeds(const Words& literals) {
  return only(literals, [](const std::string& text) {
    return std::ranges::any_of(std::array{"<system", "GPU0", "GPU 0", "XPU0", "npus_count", "Gbps 0"},
                               [&](const char* sign) { return mentions(text, sign); });
  });
}

void runImport(std::string_view input, Dice& dice) {
  if (leavesFolder(input)) return;
  useMachine(dice.percent(70) ? Words{kInput} : Words{kInput, "--base", dice.pick(models::presetNames())},
             dice);
}

Words logSeeds(const Words& /*literals*/) {
  return {"bytes,time_us\n1K,12.5\n1048576,40\n",
          "title\nsep=;\nplan;bytes;time_us;dtype;nodes;runtime\n\"ring.xml\";4096;9,5;half;2;rccl\n",
          "algorithm\tcollective\tranks\tcertainty\tlibrary\tbytes\ttime_us\n"
          "ll-two-phase 2x512\tallreduce\t2\tkernel\tRCCL 2\t2048\t8\nring\tallgather\t3\tplan\t\t3K\t20\n",
          "#          out-of-place              in-place\n"
          "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
          "  1024   256 float  sum   -1 11.5  0.09  0.13      0 11.2  0.09  0.14      0\n"
          "[1,0]<stdout>:  2048 512 float -1 12.5 0.1 0.2 N/A 12.1 0.1 0.2 3\n"
          " 0:  4096  1024 float  sum   -1                          13.0 0.3 0.4 0\n"};
}

void runLog(std::string_view input, Dice& dice) {
  if (leavesFolder(input)) return;
  const bool namesPlans = mentions(input, "plan") || mentions(input, "algorithm");
  planverify(Words{"calibrate", kInput, "--plot", "/dev/null", "--format", dice.pick({"text", "json"})} +
             (namesPlans ? Words{} : Words{"--plan", "ring.xml"}) +
             dice.pick<Words>({{"--fit", "none"},
                               {"--fit", "none"},
                               {"--fit", "none", "--placement", "in"},
                               {"--fit", "msccl.launch", "--hold-out", "2"}}));
}

/// Each line is an option of `sim` and its value. No option that names a file is among the seeds or let in.
Words valueSeeds(const Words& /*literals*/) {
  Words seeds{"bytes 1K,48K,1.5 MiB\ndtype bf16",
              "bytes 1m:4m\nnodes 2\nset nic.bandwidth=400Gb/s,50 GB/s",
              "set gpu0-switch0.bandwidth=10..40GB/s:2\nset link.latency=0.5x,820ns",
              "set fabric=rail,fat-tree\nset nodes=2,4\nset fabric.oversubscription=2:1",
              "set fabric=torus\nset fabric.shape=2x2\nset wiring=torus,mesh,shared",
              "nodes 2\nfail none,node1.nic0,gpu0..1-switch0\nslow nic0=50%,0.25",
              "delay 3=0,20us\nplacement reverse,round-robin,random:1",
              "placement 0,2,1,3",
              "mapping tp=4,pp=2,cp=1,moe_ep=2,order=older,cp_type=helix,gpus_per_node=4\ngroup tp"};
  for (const models::Parameter& parameter : models::presetMachine("h100-ndv5").parameters)
    seeds.push_back(fmt::format("set {}={}", parameter.name, parameter.value));
  return seeds;
}

void runValues(std::string_view input, Dice& dice) {
  if (asksForHugeMachine(input)) return;
  static const Words kOptions{"bytes", "dtype", "nodes",     "set",     "fail",
                              "slow",  "delay", "placement", "mapping", "group"};
  Words command{"sim",      dice.pick({"ring.json", "ring.xml"}), "--jobs", "1",
                "--format", dice.pick({"text", "json", "csv"})};
  if (!input.starts_with("bytes ")) command.emplace_back("--bytes=4K");
  for (const std::string_view line : models::split(input, '\n')) {
    const std::size_t blank = std::min(line.find(' '), line.size());
    const std::string_view value = line.substr(std::min(blank + 1, line.size()));
    if (std::ranges::count(kOptions, line.substr(0, blank)) > 0 && !value.empty() && !value.starts_with('\0'))
      command.push_back(fmt::format("--{}={}", line.substr(0, blank), value));
  }
  planverify(command);
}

Words gateSeeds(const Words& literals) {
  Words seeds{
      R"({"schema": 1, "planverify": "0.2.0", "times_us": {"a.json": {"h200": {"1024": 5.6, "1M": 40}}}})",
      "schema: 1\naccept:\n- {plan: a.json, kind: race, id: 0123abcd, count: 2, reason: known}\n"};
  for (const std::string& text : literals) {
    for (const char* key : {"matrix:", "budgets:", "replay:", "rules:", "accept:", "runtime:", "mapping:"}) {
      if (mentions(text, key))
        seeds.push_back(
            "schema: 1\nplans: ['**/*.json', '!a/[b-c]?']\nsizes: 1K:1M\ntopology: [h200, b200]\n" + text);
    }
  }
  return seeds;
}

/// Only the readers, since a suite names files to open and plans to replay. Any refusal must have a line.
void runGate(std::string_view input, Dice& /*dice*/) {
  const auto ifRead = [&](auto parse, auto use) {
    std::optional<decltype(parse(input))> read;
    try {
      read = parse(input);
    } catch (const models::LineError&) {
      return;
    }
    use(*read);
  };
  ifRead(tools::parseSuite,
         [](const tools::Suite& suite) { (void)selects(suite.matrix.at(0).plans, "a/bc/d.json"); });
  ifRead(tools::parseAccepted, [](const auto& /*accepted*/) {});
  ifRead(tools::parseBaseline, [](tools::Baseline baseline) {
    // YAML allows a key 1,024 characters.
    std::erase_if(baseline.records, [](const auto& record) {
      return record.first.first.size() + record.first.second.size() > 500;
    });
    const tools::Baseline again = tools::parseBaseline(writeBaseline(baseline));
    const auto isSame = [](const auto& a, const auto& b) {
      return a.first == b.first && a.second.times == b.second.times;
    };
    if (!std::ranges::equal(baseline.records, again.records, isSame)) std::abort();
  });
}

}  // namespace

std::span<const Target> targets() {
  static constexpr std::array kTargets{
      Target{"json", planSeeds<Format::Json>, runPlan<Format::Json>},
      Target{"xml", planSeeds<Format::Xml>, runPlan<Format::Xml>},
      Target{"machine", machineSeeds, runMachine},
      Target{"import", importSeeds, runImport},
      Target{"log", logSeeds, runLog},
      Target{"values", valueSeeds, runValues},
      Target{"gate", gateSeeds, runGate},
  };
  return kTargets;
}

}  // namespace planverify::fuzz
