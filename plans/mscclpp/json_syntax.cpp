#include "plans/mscclpp/json_syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace planverify::plans::mscclpp {
namespace {

// Keeps nothing but the first error.
struct ErrorFinder : nlohmann::json::json_sax_t {
  std::size_t bytesRead = 1;
  std::string reason;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(std::size_t) override { return true; }
  bool key(string_t&) override { return true; }
  bool end_object() override { return true; }
  bool start_array(std::size_t) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(std::size_t position, const std::string&,
                   const nlohmann::json::exception& error) override {
    bytesRead = position;
    const std::string_view what = error.what();
    const std::size_t dash = what.find(" - ");
    const std::string_view detail =
        what.substr(dash != std::string_view::npos ? dash + 3 : what.find("] ") + 2);
    reason = detail.substr(0, std::min<std::size_t>(detail.find("; last read"), 120));
    return false;
  }
};

}  // namespace

void failAtSyntaxError(const Source& source, std::string_view reason) {
  const std::string_view text = source.text();
  ErrorFinder finder;
  finder.reason = reason;
  nlohmann::json::sax_parse(text, &finder);
  const bool atEnd = finder.bytesRead > text.size();
  source.fail(idAt<Offset>(std::min(finder.bytesRead - 1, text.size())),
              fmt::format("not valid JSON: {}; {}", finder.reason,
                          atEnd ? "the file looks cut short, so write it again" : "mend the syntax here"));
}

}  // namespace planverify::plans::mscclpp
