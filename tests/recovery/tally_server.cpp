// A server whose program adds up numbers. With TALLY_EDITED set, it stands for a build in which
// someone has changed that program and kept its version. With TALLY_SLIPS set, it stands for bad
// memory: its first sum comes out wrong.

#include <cstdlib>
#include <string>
#include <utility>

#include "weir/serve.h"

namespace {

class Tally final : public weir::Program {
 public:
  Tally(long fee, long slip) : fee_(fee), slip_(slip) {}

  [[nodiscard]] weir::Fingerprint fingerprint() const override {
    return {"tally", 1, weir::Scope::key, "a number"};
  }
  [[nodiscard]] weir::Result<std::string> command_key(std::string_view /*command*/) const override {
    return "all";
  }
  [[nodiscard]] weir::Result<std::string> query_key(std::string_view /*query*/) const override {
    return "all";
  }
  [[nodiscard]] weir::Result<Transition> apply(StateBytes state,
                                               std::string_view command) const override {
    const std::string sum =
        std::to_string(std::stol(std::string(state.value_or("0"))) +
                       std::stol(std::string(command)) + fee_ + std::exchange(slip_, 0));
    return Transition{sum, sum};
  }
  [[nodiscard]] weir::Result<std::string> query(StateBytes state,
                                                std::string_view /*query*/) const override {
    return std::string(state.value_or("0"));
  }

 private:
  long fee_;
  mutable long slip_;
};

}  // namespace

int main(int argc, char** argv) {
  const auto one_if_set = [](const char* name) { return std::getenv(name) != nullptr ? 1 : 0; };
  return weir::serve(
      argc, argv, {std::make_shared<Tally>(one_if_set("TALLY_EDITED"), one_if_set("TALLY_SLIPS"))});
}
