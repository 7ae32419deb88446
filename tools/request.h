// tools/request.h: what the user asked for, checked and in the libraries' own types.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "plans/gen/generate.h"
#include "plans/lower.h"
#include "tools/fit.h"
#include "tools/replay_request.h"
#include "tools/scenarios.h"
#include "verify/prove.h"

namespace planverify::tools {

enum class ReportFormat : std::uint8_t { Text, Json, Sarif, Junit, Github, Markdown, Csv };

struct ReportTarget {
  ReportFormat format = ReportFormat::Text;
  std::optional<std::filesystem::path> file;  ///< Standard output by default.

  void write(std::string_view text) const;
};

struct ProofRequest {
  verify::Engine engine = verify::Engine::Auto;
  std::chrono::milliseconds timeout = verify::Options{}.timeout;
  std::optional<std::filesystem::path> obligationFolder;
  std::set<plans::Kind> allowed;
  std::set<plans::Kind> denied;
};

struct ElementType {
  std::string_view name = "float32";
  Bytes size{4};
};

struct TimingRequest {
  ElementType element;
  bool explains = false;
  std::optional<std::filesystem::path> trace;
  bool exact = false;
  std::shared_ptr<const WhatIf> whatIf = std::make_shared<WhatIf>();
  bool compares = false;  ///< There are other plans.

  Table<Rank, Duration> delays;  ///< Of the scenario being timed.
  std::size_t groups = 1;
};

/// What to do with each plan.
struct Examination {
  plans::LowerOptions lowering;
  std::vector<Bytes> sizes;  ///< Empty for the defaults.
  MachineChoice machine;
  std::optional<ProofRequest> proof;
  std::optional<TimingRequest> timing;
  std::size_t plansOnPage = 0;  ///< How many share the HTML page; 0 without one.
};

struct PlanRequest {
  std::vector<std::string> paths;
  Examination examination;
  std::optional<std::filesystem::path> page;
  ReportFormat format = ReportFormat::Text;
  std::vector<ReportTarget> reportFiles;
};

struct ReplayRequest {
  PlanRequest plans;
  ReplayOptions options;
};

struct FixRequest {
  PlanRequest plans;
  std::optional<std::filesystem::path> file;
  bool inPlace = false;
  bool trims = false;
  bool narrows = false;
};

/// Calibration by timing a backend's primitives.
struct MeasureRequest {
  BackendChoice backend;
  std::optional<std::filesystem::path> file;
  ReportFormat format = ReportFormat::Text;
};

struct CheckRequest {
  std::string suite = "planverify.yml";
  std::optional<std::string> revision;
  std::optional<std::string> baseline;
  bool updatesBaseline = false;
  std::optional<double> threshold;
  std::set<std::string> entries;  ///< Empty for all.
  std::optional<std::size_t> jobs;
  std::optional<std::filesystem::path> page;
  ReportFormat format = ReportFormat::Text;
  std::vector<ReportTarget> reportFiles;
};

enum class TopologyFormat : std::uint8_t { Text, Json, Svg, Machine };

struct TopologyRequest {
  MachineChoice machine;  ///< Without a topology, asks for the list of presets.
  TopologyFormat format = TopologyFormat::Text;
  std::optional<std::filesystem::path> file;  ///< Standard output by default.
};

struct GenerateRequest {
  plans::gen::Recipe recipe;
  std::optional<std::filesystem::path> file;  ///< Standard output by default.
};

/// The help, the version or an explanation.
struct TextRequest {
  std::string text;
};

using Request = std::variant<PlanRequest, CheckRequest, FixRequest, ReplayRequest, MeasureRequest, FitRequest,
                             TopologyRequest, GenerateRequest, TextRequest>;

}  // namespace planverify::tools
