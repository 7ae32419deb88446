#include "hwexec/modules.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace planverify::hwexec {
namespace {

std::filesystem::path findModule(std::string_view name) {
  const std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path installed = (beside / PLANVERIFY_INSTALLED_MODULES).lexically_normal();
  const std::string file = fmt::format("planverify-{}.so", name);
  for (const std::filesystem::path& folder : {beside, installed}) {
    if (std::filesystem::exists(folder / file)) return folder / file;
  }
  throw Refusal(
      fmt::format("this build has no {} support: {} is in neither {} nor {}; install the package "
                  "planverify-backends, or see docs/replay.md for what it needs",
                  name, file, beside.native(), installed.native()));
}

// Modules stay loaded: their libraries leave threads and exit handlers behind.
template <class Product>
std::unique_ptr<Product> makeFromModule(std::string_view name, const char* factory, int visibility) {
  const std::filesystem::path file = findModule(name);
  void* const module = dlopen(file.c_str(), RTLD_NOW | visibility);
  void* const symbol = module == nullptr ? nullptr : dlsym(module, factory);
  if (symbol == nullptr) throw Refusal(fmt::format("cannot load {} support: {}", name, dlerror()));
  try {
    return std::unique_ptr<Product>(reinterpret_cast<Product* (*)()>(symbol)());
  } catch (const std::runtime_error& error) {
    throw Refusal(fmt::format("{} is not available on this machine: {}", name, error.what()));
  }
}

class SoloCluster : public Cluster {
 public:
  [[nodiscard]] std::uint32_t self() const override { return 0; }
  [[nodiscard]] std::uint32_t size() const override { return 1; }
  [[nodiscard]] std::uint32_t nodeOf(std::uint32_t /*process*/) const override { return 0; }
  [[nodiscard]] std::string library() const override { return {}; }
  std::vector<std::string> exchange(const std::string& own) override { return {own}; }
  void send(std::uint32_t /*process*/, std::string /*bytes*/) override {
    throw std::logic_error("a message with no process to take it");
  }
  [[nodiscard]] std::optional<Message> receive() override { return std::nullopt; }
};

}  // namespace

std::unique_ptr<Backend> loadGpuBackend(std::string_view name) {
  return makeFromModule<Backend>(name, "planverifyMakeBackend", RTLD_LOCAL);
}

bool startedByMpirun() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMI_SIZE") != nullptr;
}

// Open MPI's own plug-ins look for its symbols globally.
std::unique_ptr<Cluster> joinMpiCluster() {
  return makeFromModule<Cluster>("mpi", "planverifyMakeCluster", RTLD_GLOBAL);
}

Cluster& soloCluster() {
  static SoloCluster solo;
  return solo;
}

void together(Cluster& cluster, const std::function<void()>& step) {
  std::string failure;
  try {
    step();
  } catch (const std::bad_alloc&) {
    failure = "out of memory; give a smaller --bytes";
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::vector<std::string> failures = cluster.exchange(failure);
  const auto first = std::ranges::find_if_not(failures, &std::string::empty);
  if (first == failures.end()) return;
  throw Refusal(first == failures.begin()
                    ? *first
                    : fmt::format("in process {}: {}", first - failures.begin(), *first));
}

}  // namespace planverify::hwexec
