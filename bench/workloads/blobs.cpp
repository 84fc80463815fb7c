#include "bench/workloads/blobs.h"

#include <memory>

#include "core/base/frame.h"
#include "weir/serve.h"

namespace weir::bench::blobs {
namespace {

class Blobs final : public Program {
 public:
  explicit Blobs(std::uint32_t version) : version_(version) {}

  [[nodiscard]] Fingerprint fingerprint() const override { return fingerprint_at(version_); }
  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    if (command.size() < kKeyBytes) return fail(ErrorCode::invalid_argument, "the key is short");
    return std::string(command.substr(0, kKeyBytes));
  }
  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    return command_key(query);
  }

  [[nodiscard]] Result<Transition> apply(StateBytes /*state*/,
                                         std::string_view command) const override {
    return Transition{state_at(version_, command.substr(kKeyBytes)), {}};
  }
  [[nodiscard]] Result<std::string> query(StateBytes state,
                                          std::string_view /*query*/) const override {
    return std::string(state.value_or(""));
  }
  [[nodiscard]] Result<std::string> migrate(std::string_view state) const override {
    return state_at(version_, state);
  }

 private:
  std::uint32_t version_;
};

}  // namespace

Fingerprint fingerprint_at(std::uint32_t version) { return {"blobs", version, Scope::key}; }

std::string state_at(std::uint32_t version, std::string_view value) {
  std::string bytes(value);
  if (version > 1) bytes += std::to_string(hash(value));
  return bytes;
}

int run_server(int argc, char** argv) {
  return serve(argc, argv, {std::make_shared<Blobs>(1U), std::make_shared<Blobs>(2U)});
}

}  // namespace weir::bench::blobs
