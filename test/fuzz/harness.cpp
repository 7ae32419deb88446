// libFuzzer's entry points. tools/fuzz runs this program in a work folder, as `fuzz --target=NAME`.
#include <fmt/format.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "test/fuzz/targets.h"
#include "tools/command_line.h"
#include "tools/commands.h"

namespace planverify::fuzz {
namespace {

namespace fs = std::filesystem;

/// Of CPU time, since a busy machine stretches libFuzzer's own limit. Sanitizers cost a factor of about 10.
constexpr int kHangSeconds = 20;
/// A sweep takes as long as it is asked to.
constexpr std::size_t kMostRuns = 32;

constexpr std::string_view kOwnFault = "internal error";

const Target* target = nullptr;
bool echoes = false;

[[noreturn]] void fail(std::string_view reason) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, reason.data(), reason.size());
  std::abort();
}

/// Takes what the command says on standard error.
class Diagnostics {
 public:
  Diagnostics() : real_(std::exchange(stderr, open_memstream(&text_, &length_))) {}
  Diagnostics(const Diagnostics&) = delete;
  ~Diagnostics() {
    std::fclose(std::exchange(stderr, real_));
    std::free(text_);
  }

  std::string_view text() {
    std::fflush(stderr);
    return {text_, length_};
  }

 private:
  char* text_ = nullptr;
  std::size_t length_ = 0;
  std::FILE* real_;
};

bool asksTooMuch(const tools::Request& request) {
  const auto* const plans = std::get_if<tools::PlanRequest>(&request);
  return plans != nullptr && plans->examination.timing &&
         plans->examination.timing->whatIf->count() * plans->examination.sizes.size() > kMostRuns;
}

/// Neighbouring literals are joined, as the compiler joins them.
void addLiterals(std::string_view code, Words& literals) {
  std::size_t end = 0;
  for (std::size_t at = 0; (at = code.find('"', end)) != std::string_view::npos;) {
    if (end == 0 || code.find_first_not_of(" \nR", end) < at) literals.emplace_back();
    if (code.substr(at - 1, 3) == "R\"(") {
      end = code.find(")\"", at) + 2;
      literals.back() += code.substr(at + 2, end - at - 4);
      continue;
    }
    for (end = at + 1; end < code.size() && code[end] != '"' && code[end] != '\n'; ++end) {
      const bool isEscape = code[end] == '\\';
      const char c = code[isEscape ? ++end : end];
      literals.back() += isEscape && c == 'n' ? '\n' : isEscape && c == 't' ? '\t' : c;
    }
    ++end;
  }
}

void writeSeeds(const fs::path& folder) {
  Words literals;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(TESTS_DIR)) {
    if (!entry.is_regular_file() || entry.path().parent_path().filename() == "fuzz") continue;
    std::ostringstream code;
    code << '\n' << std::ifstream(entry.path()).rdbuf();
    addLiterals(code.str(), literals);
  }
  for (const std::string& seed : target->seeds(literals))
    std::ofstream(folder / fmt::format("{:016x}", std::hash<std::string>{}(seed))) << seed;
}

void start(std::span<char*> arguments) {
  Words names;
  for (const Target& each : targets()) {
    names.emplace_back(each.name);
    if (std::ranges::count(arguments, fmt::format("--target={}", each.name)) > 0) target = &each;
  }
  if (target == nullptr) {
    fmt::print("{}\n", fmt::join(names, "\n"));
    std::exit(0);
  }
  if (std::ranges::count(arguments, std::string_view("--seeds")) > 0) {
    writeSeeds("seeds");
    std::exit(0);
  }
  echoes = std::ranges::count(arguments, std::string_view("--echo")) > 0;
  if (!echoes && std::freopen("/dev/null", "w", stdout) == nullptr) fail("cannot open /dev/null\n");
  std::signal(SIGPROF, [](int) { fail("the input takes too long\n"); });
  // A cap on CPU time ends the run in good order.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
}

}  // namespace

bool planverify(const Words& arguments) {
  if (echoes) fmt::print(stderr, "planverify '{}'\n", fmt::join(arguments, "' '"));
  std::vector<const char*> argv{"planverify"};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  Diagnostics diagnostics;
  try {
    const tools::Request request = tools::parseCommandLine(static_cast<int>(argv.size()), argv.data());
    if (asksTooMuch(request)) return false;
    const tools::ExitStatus status = carryOut(request);
    if (echoes) fmt::print("{}", diagnostics.text());
    if (diagnostics.text().find(kOwnFault) != std::string_view::npos) fail(diagnostics.text());
    return status != tools::ExitStatus::BadInput;
  } catch (const std::invalid_argument& refusal) {
    if (echoes) fmt::print("{}\n", refusal.what());
    return false;
  } catch (const std::exception& error) {
    fail(fmt::format("an exception that is no refusal: {}\n", error.what()));
  }
}

}  // namespace planverify::fuzz

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  planverify::fuzz::start({*argv, static_cast<std::size_t>(*argc)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace planverify::fuzz;
  const std::string_view input(data, size);
  if (input.find(kOwnFault) != std::string_view::npos) return 0;  // A refusal would quote it.
  std::remove(kInput);  // Truncating would make the file system write it out.
  std::ofstream(kInput) << input;
  planverify::oracle::Dice dice(std::hash<std::string_view>{}(input));
  const itimerval limit{.it_value = {kHangSeconds, 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  target->run(input, dice);
  return 0;
}
