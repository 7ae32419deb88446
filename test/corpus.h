// test/corpus.h: reads the corpus of real plans in place. Tests that need it skip where it is absent.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "plans/source.h"

namespace planverify::test {

class CorpusTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::is_directory(root)) GTEST_SKIP() << "there is no corpus at " << root;
  }
  const std::filesystem::path root{CORPUS_DIR};
};

/// Unpacks `.xz` and `.gz` files.
inline std::shared_ptr<const plans::Source> load(const std::filesystem::path& file) {
  if (file.extension() != ".xz" && file.extension() != ".gz") return plans::Source::load(file);
  const std::string command =
      fmt::format("{} -dc '{}'", file.extension() == ".xz" ? "xz" : "gzip", file.string());
  FILE* const pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw std::runtime_error("cannot run " + command);
  std::string text;
  std::array<char, 65'536> buffer{};
  while (const std::size_t count = std::fread(buffer.data(), 1, buffer.size(), pipe))
    text.append(buffer.data(), count);
  if (pclose(pipe) != 0) throw std::runtime_error(command + " failed");
  return std::make_shared<const plans::Source>(file, std::move(text));
}

using Row = std::map<std::string, std::string>;

/// Tab-separated, with a header line. Lines that start with `#` are comments.
inline std::vector<Row> readTable(const std::filesystem::path& file) {
  std::ifstream in(file);
  std::vector<std::string> columns;
  std::vector<Row> rows;
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with('#')) continue;
    std::vector<std::string> cells;
    std::istringstream split(line);
    for (std::string cell; std::getline(split, cell, '\t');) cells.push_back(cell);
    if (columns.empty()) {
      columns = cells;
      continue;
    }
    Row& row = rows.emplace_back();
    for (std::size_t i = 0; i < std::min(cells.size(), columns.size()); ++i) row[columns[i]] = cells[i];
  }
  return rows;
}

}  // namespace planverify::test
