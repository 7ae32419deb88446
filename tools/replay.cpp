#include "tools/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <system_error>

#include "models/add_once.h"
#include "models/counted.h"
#include "models/machine_file.h"
#include "models/text.h"
#include "tools/commands.h"
#include "tools/examine.h"
#include "tools/measure_machine.h"
#include "tools/output.h"
#include "tools/progress.h"
#include "tools/replay_report.h"

namespace planverify::tools {
namespace {

using namespace std::chrono_literals;
using hwexec::together;
using plans::Kind;

constexpr double kWideSpread = 0.25;

/// What all plans of one command run on.
class Bench {
 public:
  Bench(const ReplayRequest& request, hwexec::Cluster& processes) : cluster(processes), request_(request) {
    premises.processes = cluster.size();
    std::vector<std::uint32_t> onNode(cluster.size());
    for (std::uint32_t process = 0; process < cluster.size(); ++process) ++onNode[cluster.nodeOf(process)];
    premises.processesPerNode = std::ranges::max(onNode);
    together(cluster, [&] {
      if (cluster.size() > 1 && std::ranges::count(request.plans.paths, "-") > 0)
        throw std::invalid_argument("under mpirun each process reads the plan, so it must be a file");
      if (leads() && request.plans.examination.machine.topology)
        request.plans.examination.machine.printWarnings();
      backend = openBackend(request.options.backend, premises.processesPerNode);
    });
    if (backend->isHost()) return;
    for (const std::string& count : cluster.exchange(fmt::to_string(backend->deviceCount())))
      premises.gpus = std::min<std::uint32_t>(premises.gpus.value_or(~0U), std::stoul(count));
  }

  [[nodiscard]] bool leads() const { return cluster.self() == 0; }
  [[nodiscard]] bool calibrates() const { return !request_.plans.examination.machine.topology; }

  [[nodiscard]] models::Topology topologyFor(std::size_t ranks, bool severalGpus) {
    if (!calibrates()) return request_.plans.examination.machine.topologyFor(ranks);
    std::optional<models::Machine>& machine = calibrated_[severalGpus ? 1 : 0];
    if (!machine) machine = measureMachine(*backend, request_.options.backend, severalGpus, true).machine;
    setParameter(*machine, {"node.devices", fmt::to_string(ranks)});
    return {*machine, ranks};
  }

  hwexec::Cluster& cluster;
  std::unique_ptr<hwexec::Backend> backend;
  Premises premises;

 private:
  const ReplayRequest& request_;
  std::array<std::optional<models::Machine>, 2> calibrated_;
};

/// The root or stride that the proof inferred. A plan that it found no right result for gets the usual one.
std::uint32_t parameterOf(const plans::Program& program, const verify::Proof& proof) {
  const bool usesStride = program.collective == plans::Collective::SendRecv && program.ranks.size() > 1;
  return proof.rootOrStride.value_or(usesStride ? 1 : 0);
}

/// Every process goes through the same steps, and the first does the proving, predicting and reporting.
class PlanReplay {
 public:
  PlanReplay(const ReplayRequest& request, Bench& bench, const plans::Program& program, PlanReport& report)
      : examination_(request.plans.examination),
        options_(request.options),
        bench_(bench),
        program_(program),
        report_(report) {}

  void run(const plans::Plan& plan) {
    replay_.backend = options_.backend.name;
    replay_.isChecked = program_.collective != plans::Collective::Unknown;
    replay_.reduces = reduces(program_.collective);
    std::vector<ReplayCase> cases = casesWith({});
    together(bench_.cluster, [&] {
      if (bench_.leads()) prove(plan, cases);
    });
    isProved_ = fromLeader(report_.verdict() == "proved" ? 1 : 0) == 1;
    const std::uint32_t parameter = fromLeader(report_.proof ? parameterOf(program_, *report_.proof) : 0);
    if (!isProved_ && !options_.force) {
      replay_.refused = "the plan is not proved; --force runs it all the same";
      if (report_.verdict() == "faulty") replay_.status = ExitStatus::Fault;
    } else if (!program_.hasMeaning) {
      replay_.refused = "the faults above leave open what the plan does";
    } else {
      if (!isProved_) cases = casesWith(witnessSizes());
      const Progress replaying("replaying " + report_.file);
      Progress progress(cases.size(), "cases");
      for (ReplayCase& each : cases) {
        each.call.parameter = parameter;
        runCase(each);
        progress.advance();
      }
      together(bench_.cluster, [&] {
        if (!bench_.leads()) return;
        if (replay_.rows.empty() && !replay_.impossible.empty())
          throw hwexec::Refusal(replay_.impossible.front());
        predict();
      });
      judge();
    }
    report_.replay = std::make_shared<const ReplayReport>(std::move(replay_));
  }

 private:
  std::uint32_t fromLeader(std::uint32_t own) {
    return std::stoul(bench_.cluster.exchange(fmt::to_string(own)).front());
  }

  std::vector<ReplayCase> casesWith(std::vector<Bytes> witnesses) {
    replay_.warnings.clear();
    return listCases(program_, {examination_.sizes, std::move(witnesses)}, options_, bench_.premises,
                     replay_.warnings);
  }

  /// The smallest size at which the proof saw each fault.
  std::vector<Bytes> witnessSizes() {
    std::string list;
    for (const plans::Finding& finding : report_.findings) {
      if (finding.severity == plans::Severity::Error && finding.minBytes)
        list += fmt::format("{} ", finding.minBytes->count);
    }
    list = bench_.cluster.exchange(list).front();
    std::vector<Bytes> sizes;
    for (const std::string_view size : models::words(list)) sizes.push_back(parseBytes(size));
    return sizes;
  }

  void warn(std::string warning) { addOnce(replay_.warnings, std::move(warning)); }

  // The proof knows no machine: replay checks residency itself, and emulates what a switch would do.
  void prove(const plans::Plan& plan, const std::vector<ReplayCase>& cases) {
    Examination proving{.lowering = examination_.lowering, .proof = examination_.proof};
    const auto isAdmitted = [&](const ReplayCase& each) { return admits(program_, each.call.size); };
    if (!examination_.sizes.empty() && (!options_.force || std::ranges::any_of(cases, isAdmitted))) {
      for (const ReplayCase& each : cases) proving.sizes.push_back(each.call.size);
    }
    addProof(plan, program_, proving, report_);
  }

  [[nodiscard]] hwexec::Regimen regimen() const {
    hwexec::Regimen regimen{.checkedLaunches = options_.launches.value_or(isProved_ ? 3 : 20),
                            .longestDelay = options_.jitter.value_or(isProved_ ? 0us : 200us),
                            .seed = options_.seed,
                            .barrierBetweenLaunches = examination_.proof->allowed.contains(Kind::Launch)};
    regimen.timedSamples = options_.backend.samples.value_or(regimen.timedSamples);
    regimen.watchdog = options_.watchdog.value_or(regimen.watchdog);
    return regimen;
  }

  void runCase(const ReplayCase& each) {
    const Bytes size = each.call.size;
    if (size != each.asked)
      warn(fmt::format("{} is replayed as {}, where the plan loads", toString(each.asked), toString(size)));
    if (!admits(program_, size)) {
      warn(fmt::format("{} would not run the plan at {}, so the proof leaves that size out{}",
                       program_.runtime.name, toString(size), options_.force ? "" : "; --force replays it"));
      if (!options_.force) return;
    }
    const auto attempt = [&](hwexec::Cluster& cluster) {
      try {
        replay_.rows.push_back(runPlacements(each, cluster));
      } catch (const hwexec::Refusal& refusal) {
        addOnce(replay_.impossible, refusal.what());
      } catch (const std::runtime_error& error) {
        // The other processes cannot know of it, so it has to end the command.
        throw std::system_error(std::make_error_code(std::errc::io_error), error.what());
      }
    };
    if (each.processes == Processes::Multi) return attempt(bench_.cluster);
    if (bench_.leads()) attempt(hwexec::soloCluster());
  }

  ReplayRow runPlacements(const ReplayCase& each, hwexec::Cluster& cluster) {
    const hwexec::Rig rig{*bench_.backend, cluster, each.ranksPerGpu, !options_.onlyMpi};
    hwexec::Regimen plan = regimen();
    hwexec::Call call = each.call;
    ReplayRow row{each};
    for (const plans::Placement placement : program_.placements) {
      call.placement = placement;
      const hwexec::Outcome outcome = hwexec::replay(program_, call, rig, plan);
      addFindings(each, placement, outcome);
      if (placement == program_.placements.front()) {
        row.outcome = outcome;
      } else {
        row.outcome.wrong += outcome.wrong;
        row.outcome.hung |= outcome.hung;
      }
      plan.timedSamples = 0;
    }
    return row;
  }

  void addFindings(const ReplayCase& each, plans::Placement placement, const hwexec::Outcome& outcome) {
    const std::string seen =
        fmt::format("replay on {} at {}, {}, seed {}{}{}", replay_.backend, toString(each.call.size),
                    placement == plans::Placement::InPlace ? "in place" : "out of place", options_.seed,
                    each.scenario.empty() ? "" : ", ", each.scenario);
    if (const auto& wrong = outcome.example) {
      plans::addIfNew(
          found_, {.kind = Kind::WrongResult,
                   .message = "replay found " + counted(outcome.wrong, "wrong element"),
                   .why = fmt::format("after launch {}, element {} of rank {}'s {} is {}, and should be {}",
                                      wrong->launch + 1, wrong->index, wrong->rank,
                                      wrong->inInput ? "input" : "output",
                                      describeValue(wrong->found, each.call.element),
                                      describeValue(wrong->expected, each.call.element)),
                   .seen = seen});
    }
    if (!outcome.hung) return;
    plans::Finding hang{
        .kind = Kind::Deadlock,
        .message = "the replay hung",
        .why = "these ops were waiting when the watchdog ended the launch",
        .help = isProved_ ? "if the machine is only slow or crowded, give a longer --watchdog" : "",
        .seen = seen};
    for (const plans::OpId op : outcome.stuck) hang.locations.push_back({program_.ops[op], "is stuck"});
    plans::addIfNew(found_, std::move(hang));
  }

  void predict() {
    for (ReplayRow& row : replay_.rows) {
      if (!row.outcome.time) continue;
      const bool severalGpus = bench_.premises.gpus > 1U && row.outcome.devices.size() > 1;
      const models::Topology topology = bench_.topologyFor(program_.ranks.size(), severalGpus);
      replay_.topology = bench_.calibrates() ? "a brief calibration" : topology.name();
      sim::Simulator simulator(program_, topology, {Bytes{traitsOf(row.what.call.element).bytes}});
      try {
        const sim::Timing timing = simulator.run(row.what.call.size);
        row.predicted = timing.time;
        row.bound = timing.bound;
        row.busFactor = timing.busBandwidth.bytesPerSecond / timing.algorithmBandwidth.bytesPerSecond;
      } catch (const sim::Stalled&) {
        warn("no prediction where the simulation stalls");
      }
      for (std::string& warning : simulator.warnings()) warn(std::move(warning));
      warnOfModel(row, topology);
    }
  }

  void warnOfModel(const ReplayRow& row, const models::Topology& topology) {
    if (bench_.calibrates()) {
      warn(
          fmt::format("no --topology, so the predictions come from a brief calibration; planverify calibrate "
                      "--backend {} "
                      "-o machine.json makes a better one",
                      replay_.backend));
    }
    const std::uint32_t threads = bench_.backend->describe(0).multiprocessors *
                                  (row.what.processes == Processes::Multi ? bench_.premises.processes : 1);
    if (bench_.backend->isHost() && program_.blocks.size() > threads) {
      warn(fmt::format("the model runs all {} blocks at once, and the host takes turns among them on {}",
                       program_.blocks.size(), counted(threads, "thread")));
    }
    if (bench_.premises.gpus && row.what.ranksPerGpu > 1U &&
        topology.machine().wiring != models::Wiring::Shared)
      warn("ranks share GPUs here, and the model gives each its own");
    if (bench_.calibrates() && row.what.processes == Processes::Multi)
      warn("the calibration ran in one process, so the predictions leave out MPI and the network");
  }

  void judge() {
    if (std::ranges::any_of(program_.operands, &plans::Operand::multicast))
      warn("in-switch ops are emulated, with a load or store for each member");
    if (program_.protocol == plans::Protocol::LL128)
      warn("LL128 is emulated, with plain messages and a signal for each");
    if (!replay_.isChecked)
      warn("no element was checked, since the collective is unknown; pass --collective");
    for (const ReplayRow& row : replay_.rows) {
      if (program_.threadsPerBlock == 0 && row.outcome.threadsPerBlock != hwexec::kDefaultThreads) {
        warn(fmt::format("blocks have {} threads, not {}, so that all are resident",
                         row.outcome.threadsPerBlock, hwexec::kDefaultThreads));
      }
      if (row.outcome.time && row.outcome.time->spread > kWideSpread)
        warn("some times vary widely between samples; the machine may be busy");
      const double error = row.errorPercent().value_or(0);
      if (std::abs(error) <= options_.mostErrorPercent.value_or(INFINITY)) continue;
      replay_.failures.push_back(fmt::format(
          "at {}{}{} the prediction is off by {:.1f}%, beyond --max-error {}", toString(row.what.call.size),
          row.what.scenario.empty() ? "" : " with ", row.what.scenario, error, *options_.mostErrorPercent));
    }
    if (!isProved_ && found_.empty() && replay_.isChecked)
      warn("no fault showed, which proves nothing; try more --launches, or another --seed or --jitter");
    if (!found_.empty() || !replay_.failures.empty()) replay_.status = ExitStatus::Fault;
    if (!replay_.impossible.empty()) replay_.status = ExitStatus::BadInput;
    std::ranges::sort(found_, {}, &plans::Finding::kind);
    report_.findings.insert(report_.findings.begin(), found_.begin(), found_.end());
  }

  const Examination& examination_;
  const ReplayOptions& options_;
  Bench& bench_;
  const plans::Program& program_;
  PlanReport& report_;
  ReplayReport replay_;
  std::vector<plans::Finding> found_;
  bool isProved_ = false;
};

PlanReport replayFile(const PlanFile& file, std::size_t plans, const ReplayRequest& request, Bench& bench) {
  bool wasRead = false;
  const Examination reading{.lowering = request.plans.examination.lowering,
                            .plansOnPage = request.plans.page && bench.leads() ? plans : 0};
  PlanReport report =
      examine(file, reading, [&](const plans::Plan& plan, const plans::Program& program, PlanReport& begun) {
        wasRead = true;
        together(bench.cluster, [] {});
        PlanReplay(request, bench, program, begun).run(plan);
      });
  // This meets the call above in the processes that could read the file.
  if (!wasRead) bench.cluster.exchange(report.invalid->message);
  return report;
}

ExitStatus replayAll(const ReplayRequest& request, hwexec::Cluster& cluster) {
  Bench bench(request, cluster);
  const std::vector<PlanFile> files = findPlanFiles(request.plans.paths);
  const std::vector<std::string> counts = cluster.exchange(fmt::to_string(files.size()));
  if (std::ranges::count(counts, counts.front()) != std::ssize(counts))
    throw hwexec::Refusal("the processes find different plans in these folders");
  const auto replayOne = [&](std::size_t i) { return replayFile(files[i], files.size(), request, bench); };
  if (bench.leads()) return reportEach(files.size(), request.plans, replayOne);
  for (std::size_t i = 0; i < files.size(); ++i) replayOne(i);
  return ExitStatus::Done;
}

}  // namespace

ExitStatus run(const ReplayRequest& request) {
  if (!hwexec::startedByMpirun()) return replayAll(request, hwexec::soloCluster());
  const std::unique_ptr<hwexec::Cluster> cluster = hwexec::joinMpiCluster();
  try {
    return replayAll(request, *cluster);
  } catch (const hwexec::Refusal& refusal) {
    if (cluster->self() != 0) return ExitStatus::Done;
    printDiagnostic(fmt::format("planverify: error: {}", refusal.what()));
    return ExitStatus::BadInput;
  }
}

PlanReport replayAlone(const PlanFile& file, const ReplayRequest& request) {
  Bench bench(request, hwexec::soloCluster());
  return replayFile(file, 1, request, bench);
}

ExitStatus run(const MeasureRequest& request) {
  if (hwexec::startedByMpirun())
    throw std::invalid_argument("calibrate measures one process; run it without mpirun");
  if (request.backend.samples == 0U) throw std::invalid_argument("calibrate needs at least one of --samples");
  const std::unique_ptr<hwexec::Backend> backend = openBackend(request.backend);
  const MeasuredMachine measured =
      measureMachine(*backend, request.backend, backend->deviceCount() > 1, false);
  const auto produce = [&](const Sink& sink) { sink(models::writeMachine(measured.machine)); };
  if (request.file) writeFile(*request.file, produce);
  print(request.format == ReportFormat::Json ? measurementsAsJson(measured, request.backend.name)
                                             : measurementsAsText(measured));
  return ExitStatus::Done;
}

}  // namespace planverify::tools
