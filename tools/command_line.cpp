#include "tools/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "models/presets.h"
#include "tools/explain.h"
#include "tools/fix.h"
#include "tools/gate/check.h"
#include "tools/manual_commands.h"
#include "tools/option_values.h"
#include "tools/page/page.h"

namespace planverify::tools {
namespace {

// An option whose value `take` parses and stores. A complaint gets the option's name.
CLI::Option* addOption(CLI::App& command, const std::string& name, const std::string& valueName,
                       const std::string& help, const std::function<void(const std::string&)>& take) {
  const auto takeAll = [=](const CLI::results_t& values) {
    try {
      std::ranges::for_each(values, take);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  return command.add_option(name, takeAll, help)->type_name(valueName);
}

void addOptions(CLI::App& command, const std::vector<OptionSpec>& options) {
  for (const OptionSpec& option : options) {
    option.valueName.empty() ? command.add_flag_callback(
                                   option.name, [take = option.take] { take(""); }, option.help)
                             : addOption(command, option.name, option.valueName, option.help, option.take);
  }
}

void addFormat(CLI::App& command, ReportFormat& format, ReportFormat last) {
  const Names names = formatNames(last);
  addOption(command, "--format", fmt::format("{}", fmt::join(names, "|")),
            "The report's format (default: text)",
            [&format, names](const std::string& typed) { format = choose<ReportFormat>(typed, names); });
}

void addReportOptions(CLI::App& command, ReportFormat& format, std::vector<ReportTarget>& files) {
  addFormat(command, format, command.get_name() == "sim" ? ReportFormat::Csv : ReportFormat::Markdown);
  addOption(command, "--report", "FORMAT=FILE", "Also write a report there, such as sarif=plans.sarif",
            [&](const std::string& typed) { files.push_back(parseReportFile(typed)); })
      ->take_all();
}

CLI::Option* addMachineOptions(CLI::App& command, const std::string& name, std::string_view purpose,
                               MachineChoice& machine) {
  CLI::Option* topology =
      addOption(command, name, "NAME|FILE",
                fmt::format("{}:\na machine file, or {}", purpose, fmt::join(models::presetNames(), ", ")),
                [&](const std::string& typed) { machine.topology = typed; });
  addOption(
      command, "--nodes", "N", "The machine's nodes (default: as few as the ranks need)",
      [&](const std::string& typed) { machine.nodes = parseCount(typed, 1, models::Topology::kMostNodes); });
  addOption(command, "--base", "NAME",
            "The preset that completes another tool's file (default: told from it)",
            [&](const std::string& typed) { machine.base = typed; });
  return topology;
}

void addPlanOptions(CLI::App& command, std::string_view machinePurpose, PlanRequest& request) {
  Examination& examination = request.examination;
  command
      .add_option("PLAN", request.paths, "MSCCL++ JSON or MSCCL XML: files, folders, or - for standard input")
      ->type_name("");
  addOption(command, "--bytes", "SIZES", "Message sizes: 1M, a list 1K,48K or a doubling range 1K:1G",
            [&](const std::string& typed) { examination.sizes = parseSizes(typed); });
  Names runtimes;
  for (const plans::Runtime& runtime : plans::runtimes()) runtimes.push_back(runtime.name);
  addOption(command, "--runtime", "NAME",
            "What will run the plan (default: told from the file):\n" + listed(runtimes),
            [&](const std::string& typed) { examination.lowering.runtime = plans::runtimeNamed(typed); });
  addOption(
      command, "--collective", "NAME",
      "What the plan should compute (default: what the file says):\n" + listed(plans::collectiveNames()),
      [&](const std::string& typed) { examination.lowering.collective = parseCollective(typed); });
  addMachineOptions(command, "--topology", machinePurpose, examination.machine);
  addReportOptions(command, request.format, request.reportFiles);
  addOptions(command, {pageOption(request.page)});
}

void addKinds(CLI::App& command, const std::string& name, const std::string& help,
              std::set<plans::Kind>& kinds) {
  addOption(command, name, "KIND", help,
            [&](const std::string& typed) { kinds.insert(choose<plans::Kind>(typed, plans::kindNames())); })
      ->delimiter(',')
      ->take_all();
}

void addProofOptions(CLI::App& command, ProofRequest& proof) {
  addKinds(command, "--allow",
           "weak-order, launch: prove under a stated assumption.\nAny other kind: report it, but do not fail",
           proof.allowed);
  addKinds(command, "--deny", "Treat this kind of warning as an error", proof.denied);
  addOption(command, "--engine", "auto|z3", "z3 proves in Z3 alone, as an independent check (default: auto)",
            [&](const std::string& typed) {
              proof.engine = choose<verify::Engine>(typed, {"auto", "z3"});
            });
  addOption(command, "--emit-smt2", "DIR", "Write the proof's obligations there; unsat means that one holds",
            [&](const std::string& typed) { proof.obligationFolder = typed; });
  addOption(command, "--timeout", "TIME",
            fmt::format("Call a plan undecided after this long: seconds, or 500ms, 2min (default: {})",
                        proof.timeout / std::chrono::seconds(1)),
            [&](const std::string& typed) { proof.timeout = parseTimeout(typed); });
}

void addTimingOptions(CLI::App& command, TimingRequest& timing) {
  addOption(command, "--dtype", "TYPE",
            fmt::format("The elements, such as float16 or int8 (default: {})", timing.element.name),
            [&](const std::string& typed) { timing.element = parseElementType(typed); });
  command.add_flag("--why", timing.explains,
                   "Show each time's critical path, loads and gain from faster parts");
  addOption(command, "--trace", "FILE", "Write a Perfetto timeline of the last size",
            [&](const std::string& typed) { timing.trace = typed; });
  command.add_flag("--exact", timing.exact,
                   "Simulate every tile and pipeline trip, not only until they repeat");
}

void addWhatIfOptions(CLI::App& command, WhatIf& whatIf) {
  const std::string heading = "What if (a list sweeps; options combine)";
  std::map<const CLI::Option*, void (WhatIf::*)(std::string_view)> axes;
  const auto addAxis = [&](const std::string& name, const std::string& valueName, auto take,
                           const std::string& help) {
    axes[command.add_option(name, help)->type_name(valueName)->take_all()->group(heading)] = take;
  };
  addAxis("--set", "NAME=VALUES", &WhatIf::addSet,
          "nic.bandwidth=25GB/s,50GB/s, link.latency=0.5x, gpu0-gpu1.bandwidth=10..40GB/s:4,\n"
          "fabric=rail,fat-tree or nodes=2,4; topo show lists the names");
  addAxis("--fail", "PARTS", &WhatIf::addFail,
          "A link, NIC, device or switch: gpu0-gpu1, or none,node1.nic0");
  addAxis("--slow", "PART=SHARES", &WhatIf::addSlow, "Leave it this much of its rate: nic0=50%,25%");
  addAxis("--delay", "RANK=TIMES", &WhatIf::addDelay, "Start a rank late: 3=0us,20us");
  addAxis("--placement", "ORDER", &WhatIf::addPlacement,
          "default, reverse, round-robin, random:COUNT, or each rank's device: 0,2,1,3");
  // Scenarios follow the order in which the options were typed, and callbacks that in which they were added.
  command.parse_complete_callback([&command, &whatIf, axes] {
    std::map<const CLI::Option*, std::size_t> taken;
    for (const CLI::Option* option : command.parse_order()) {
      if (!axes.contains(option)) continue;
      try {
        (whatIf.*axes.at(option))(option->results().at(taken[option]++));
      } catch (const std::invalid_argument& error) {
        throw CLI::ValidationError(option->get_name(), error.what());
      }
    }
  });

  const auto add = [&](const std::string& name, const std::string& valueName, const std::string& help,
                       const std::function<void(const std::string&)>& take) {
    addOption(command, name, valueName, help, take)->group(heading);
  };
  add("--mapping", "LAYOUT",
      "A TensorRT-LLM layout such as tp=2,pp=2,cp=4; also moe_tp, moe_ep, moe_cluster,\n"
      "order=current|older, cp_type and gpus_per_node",
      [&](const std::string& typed) { whatIf.mapping = models::parseMapping(typed); });
  add("--group", "KIND", "Run the plan on all such groups at once: tp, cp, pp, moe_tp, moe_ep, moe_cluster",
      [&](const std::string& typed) { whatIf.group = models::parseParallelism(typed); });
  add("-j,--jobs", "N", "Scenarios at a time (default: one for each core)",
      [&](const std::string& typed) { whatIf.jobs = parseCount(typed, 1, 1024); });
}

void addRecipeOptions(CLI::App& command, plans::gen::Recipe& recipe) {
  addOption(command, "ALGORITHM", "", listed(plans::gen::algorithmNames()), [&](const std::string& typed) {
    const auto algorithm = plans::gen::algorithmNamed(typed);
    if (!algorithm) refuseChoice(typed, plans::gen::algorithmNames());
    recipe.algorithm = *algorithm;
  })->required();
  addOption(command, "--collective", "NAME",
            "allreduce, allgather, reducescatter or alltoall (default: the first that the algorithm has)",
            [&](const std::string& typed) { recipe.collective = parseCollective(typed); });
  const auto addCount = [&](const std::string& name, const std::string& help,
                            std::optional<std::int32_t>& count) {
    addOption(command, name, "N", help, [&count](const std::string& typed) {
      count = static_cast<std::int32_t>(parseCount(typed, 1, plans::input_limits::kRanks));
    });
  };
  addCount("--instances,--blocks",
           "Parallel copies, each with a share of the data (default: 1); a kernel's blocks",
           recipe.instances);
  addCount("--threads", "Threads per block, in JSON (default: 1024, or the kernel's)", recipe.threads);
  addCount("--ranks-per-node", "Where one node ends (default: 8)", recipe.ranksPerNode);
  addOption(command, "--channels", "memory|port|mixed", "In JSON; mixed has ports only between nodes",
            [&](const std::string& typed) {
              recipe.channels = choose<plans::gen::Channels>(typed, {"memory", "port", "mixed"});
            });
  addOption(command, "--ranks", "N", fmt::format("How many ranks (default: {})", recipe.ranks),
            [&](const std::string& typed) {
              recipe.ranks = static_cast<std::int32_t>(parseCount(typed, 1, plans::input_limits::kRanks));
            });
  addOption(command, "--protocol", "NAME", "simple (default); ll for packets; in XML also ll128",
            [&](const std::string& typed) {
              recipe.protocol = choose<plans::Protocol>(typed, {"simple", "ll", "ll128"});
            });
  addOption(command, "--format", "json|xml",
            "MSCCL++ JSON or MSCCL XML (default: json, or xml for a FILE.xml)",
            [&](const std::string& typed) {
              recipe.format = choose<plans::Format>(typed, {"json", "xml"});
            });
}

void checkComplete(const PlanRequest& request) {
  if (request.paths.empty())
    throw std::invalid_argument("name a plan file, a folder, or - for standard input");
  if (std::ranges::count(request.paths, "-") > 1)
    throw std::invalid_argument("standard input holds one plan; give - once");
  const Examination& examination = request.examination;
  if (examination.machine.nodes && !examination.machine.topology && !examination.timing) {
    throw std::invalid_argument("--nodes counts the nodes of a machine; name one with --topology");
  }
  if (examination.machine.base && !examination.machine.topology)
    throw std::invalid_argument("--base completes another tool's file; name that with --topology");
  if (!examination.proof) return;
  for (const plans::Kind kind : examination.proof->allowed) {
    if (examination.proof->denied.contains(kind)) {
      throw std::invalid_argument(fmt::format("--allow and --deny both name {}; drop one", nameOf(kind)));
    }
  }
}

// Once its options are parsed, the chosen command's callback leaves the request in `request_`.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "planverify " PLANVERIFY_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer("Exit status: 0 proved or done, 1 a fault, 2 bad input or usage, 3 undecided.");
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    addPlanCommands();
    addCheckCommand();
    addReplayCommand();
    addFixCommand();
    addTopologyCommands();
    addCalibrateCommand();
    addGenerateCommand();
    addExplainCommand();
    addManualCommands(app_, std::bind_front(&CommandLine::addCommand, this), request_);
  }

  Request parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return TextRequest{app_.help()};
    } catch (const CLI::CallForVersion&) {
      return TextRequest{app_.version() + "\n"};
    } catch (const CLI::ParseError& error) {
      throw std::invalid_argument(fmt::format("{}; see planverify --help", error.what()));
    }
    return request_;
  }

 private:
  CLI::App& addCommand(const std::string& name, const std::string& summary) {
    CLI::App& command = *app_.add_subcommand(name, summary)->group("Commands");
    // Otherwise the bare command would take them, and they would be lost.
    command.preparse_callback([this, name](std::size_t) {
      if (!app_.parse_order().empty())
        throw CLI::ValidationError(fmt::format("put the command {} before its options and plans", name));
    });
    return command;
  }

  void addPlanCommands() {
    const std::string timedOn = fmt::format("The machine (default: {})", kDefaultTopology);
    addPlanOptions(app_, timedOn + "; the proof checks a named one's limits", plans_);
    addProofOptions(app_, proof_);
    addTimingOptions(app_, timing_);
    app_.callback([this] {
      if (app_.get_subcommands().empty()) requestPlans(proof_, timing_);
    });

    CLI::App& verify = addCommand("verify", "Prove plans, without timing them");
    addPlanOptions(verify, "Also check this machine's limits", plans_);
    addProofOptions(verify, proof_);
    verify.callback([this] { requestPlans(proof_, std::nullopt); });

    CLI::App& sim = addCommand("sim", "Time plans, without proving them");
    addPlanOptions(sim, timedOn, plans_);
    addTimingOptions(sim, timing_);
    const auto whatIf = std::make_shared<WhatIf>();
    timing_.whatIf = whatIf;
    addWhatIfOptions(sim, *whatIf);
    sim.callback([this] { requestPlans(std::nullopt, timing_); });
  }

  void requestPlans(const std::optional<ProofRequest>& proof, const std::optional<TimingRequest>& timing) {
    plans_.examination.proof = proof;
    plans_.examination.timing = timing;
    checkComplete(plans_);
    request_ = plans_;
  }

  void addCheckCommand() {
    CLI::App& check = addCommand("check", "Gate a merge: prove and time a suite of plans on its machines");
    check.add_option("SUITE", check_.suite, "The suite file (default: " + check_.suite + ")")->type_name("");
    addOptions(check, optionsOf(check_));
    check.get_option("--entry")->take_all();
    addReportOptions(check, check_.format, check_.reportFiles);
    addOptions(check, {pageOption(check_.page)});
    check.callback([this] { request_ = check_; });
  }

  void addReplayCommand() {
    CLI::App& replay = addCommand("replay", "Run proved plans on this machine, check them and time them");
    addPlanOptions(replay, "What to predict with (default: a brief calibration)", plans_);
    addProofOptions(replay, proof_);
    addOptions(replay, optionsOf(replay_));
    replay.callback([this] {
      requestPlans(proof_, std::nullopt);
      applyEnvironment(replay_);
      request_ = ReplayRequest{plans_, replay_};
    });
  }

  void addFixCommand() {
    CLI::App& fix =
        addCommand("fix", "Add the synchronisation that a plan lacks, or remove what it does not need");
    addPlanOptions(fix, fmt::format("The machine to choose edits for (default: {})", kDefaultTopology),
                   plans_);
    addProofOptions(fix, proof_);
    addOptions(fix, optionsOf(fix_));
    fix.callback([this] {
      requestPlans(proof_, std::nullopt);
      fix_.plans = plans_;
      request_ = fix_;
    });
  }

  void addCalibrateCommand() {
    CLI::App& calibrate = addCommand("calibrate", "Fit a machine's parameters to measured times");
    addOptions(calibrate, optionsOf(measure_.backend));
    CLI::App& files = *calibrate.add_option_group("From files");
    files
        .add_option("TIMINGS", fit_.files.paths, "Logs of nccl-tests, rccl-tests or mscclpp-test, or tables")
        ->type_name("");
    addMachineOptions(files, "--topology", "The machine to start from", fit_.machine);
    addOptions(files, optionsOf(fit_));
    for (const char* list : {"--plan", "--fit"}) files.get_option(list)->take_all();
    addOption(calibrate, "-o,--output", "FILE", "Write the fitted machine",
              [this](const std::string& typed) { measure_.file = typed; });
    addFormat(calibrate, measure_.format, ReportFormat::Json);
    calibrate.callback([this, &calibrate, &files] {
      const bool measures = calibrate.count("--backend") > 0;
      if (measures ? files.count_all() > 0 : fit_.files.paths.empty())
        throw std::invalid_argument("give either --backend, or logs or tables of timings and their options");
      fit_.output = measure_.file;
      fit_.json = measure_.format == ReportFormat::Json;
      request_ = measures ? Request(measure_) : Request(fit_);
    });
  }

  void addTopologyCommands() {
    CLI::App& topo = addCommand("topo", "List the built-in machines, or show one");
    topo.require_subcommand(1);
    const auto addFormats = [this](CLI::App& command, const std::string& help, const Names& names) {
      addOption(
          command, "--format", fmt::format("{}", fmt::join(names, "|")), help,
          [=, this](const std::string& typed) { topology_.format = choose<TopologyFormat>(typed, names); });
    };
    addFormats(*topo.add_subcommand("list", "List the built-in machines"), "Default: text", {"text", "json"});
    CLI::App& show = *topo.add_subcommand("show", "Draw a machine, and say what was read and what assumed");
    addMachineOptions(show, "MACHINE", "The machine", topology_.machine)->type_name("")->required();
    addFormats(show, "machine is a file to edit and load (default: text, or svg for a FILE.svg)",
               {"text", "json", "svg", "machine"});
    addOption(show, "-o,--output", "FILE", "Where to write it (default: standard output)",
              [this](const std::string& typed) { topology_.file = typed; });
    topo.callback([this, &show] {
      if (topology_.file == "-") topology_.file.reset();
      if (show.count("--format") == 0 && topology_.file && topology_.file->extension() == ".svg")
        topology_.format = TopologyFormat::Svg;
      request_ = topology_;
    });
  }

  void addGenerateCommand() {
    CLI::App& gen = addCommand("gen", "Write a plan of a well-known algorithm");
    addRecipeOptions(gen, generate_.recipe);
    addOption(gen, "-o,--output", "FILE", "Where to write it (default: standard output)",
              [this](const std::string& typed) {
                if (typed != "-") generate_.file = typed;
              });
    gen.callback([this, &gen] {
      if (gen.count("--format") == 0 && generate_.file && generate_.file->extension() == ".xml") {
        generate_.recipe.format = plans::Format::Xml;
      }
      if (gen.count("--collective") == 0)
        generate_.recipe.collective = collectivesOf(generate_.recipe.algorithm).front();
      request_ = generate_;
    });
  }

  void addExplainCommand() {
    addOption(addCommand("explain", "Say what a kind of finding means and how to mend it"), "KIND", "",
              listed(plans::kindNames()),
              [this](const std::string& typed) {
                request_ =
                    TextRequest{std::string(explanationOf(choose<plans::Kind>(typed, plans::kindNames())))};
              })
        ->required();
  }

  CLI::App app_{
      "Proves that GPU collective plans cannot hang, race or compute the wrong thing, and predicts their "
      "time.\nWith no command it does both.",
      "planverify"};
  PlanRequest plans_;
  CheckRequest check_;
  ProofRequest proof_;
  TimingRequest timing_;
  ReplayOptions replay_;
  FixRequest fix_;
  MeasureRequest measure_;
  TopologyRequest topology_;
  GenerateRequest generate_;
  FitRequest fit_;
  Request request_;
};

}  // namespace

Request parseCommandLine(int argc, const char* const* argv) { return CommandLine().parse(argc, argv); }

}  // namespace planverify::tools
