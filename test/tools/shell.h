// test/tools/shell.h: runs commands as a user would, in a folder of their own.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

namespace planverify::tools {

struct Outcome {
  int status = -1;
  std::string out;
  std::string err;

  [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(out); }
  [[nodiscard]] nlohmann::json plan() const { return json().at("plans").at(0); }
};

/// The folder starts with ring.json and ring.xml, two of the example plans, and planverify is on the path.
class ShellTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "planverify-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    std::filesystem::copy(EXAMPLES_DIR "/allreduce_ring.json", folder_ / "ring.json");
    std::filesystem::copy(EXAMPLES_DIR "/allgather_ring.xml", folder_ / "ring.xml");
  }

  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] Outcome run(std::string_view script) const {
    std::ofstream(folder_ / ".script") << script;
    const int status =
        std::system(fmt::format("cd '{}' && PATH='{}':$PATH bash -o pipefail .script </dev/null >.out 2>.err",
                                folder_.native(), BINARY_DIR)
                        .c_str());
    return {WEXITSTATUS(status), contentOf(".out"), contentOf(".err")};
  }

  void prepare(std::string_view script) const {
    const Outcome outcome = run(script);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  [[nodiscard]] std::string contentOf(std::string_view name) const {
    std::ostringstream text;
    text << std::ifstream(folder_ / name).rdbuf();
    return text.str();
  }

 private:
  std::filesystem::path folder_;
};

}  // namespace planverify::tools
