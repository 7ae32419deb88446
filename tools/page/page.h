// tools/page/page.h: the report as one HTML file that needs nothing else.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tools/comparison.h"
#include "tools/request.h"

namespace planverify::tools {

[[nodiscard]] OptionSpec pageOption(std::optional<std::filesystem::path>& file);

/// The part of the page that needs the program, for PlanReport::pictures. Among very many plans only one that
/// `matters` gets a timeline.
[[nodiscard]] std::string drawPictures(const plans::Program& program, const Examination& examination,
                                       const PlanReport& report, bool matters = false);

/// Its script draws a shortened JSON report. The file is written at the finish.
class Page : public Reporter {
 public:
  /// Throws std::system_error at once if the file's folder is missing.
  Page(std::filesystem::path file, std::size_t plans);

  void add(const PlanReport& report) override;
  void finish() override;

  /// For a command that adds fields to a plan of the JSON report, and to the whole of it.
  void add(const PlanReport& report, nlohmann::ordered_json plan);
  void finish(nlohmann::ordered_json run);

 private:
  std::filesystem::path file_;
  std::size_t plans_;
  std::string entries_;
  std::string plainWords_;
  Comparer comparer_;
};

}  // namespace planverify::tools
