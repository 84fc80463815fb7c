// A server whose program adds up numbers. With TALLY_EDITED set, it stands for a build in which
// someone has changed that program and kept its version.

#include <cstdlib>
#include <string>

#include "weir/serve.h"

namespace {

class Tally final : public weir::Program {
 public:
  explicit Tally(long fee) : fee_(fee) {}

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
    const std::string sum = std::to_string(std::stol(std::string(state.value_or("0"))) +
                                           std::stol(std::string(command)) + fee_);
    return Transition{sum, sum};
  }
  [[nodiscard]] weir::Result<std::string> query(StateBytes state,
                                                std::string_view /*query*/) const override {
    return std::string(state.value_or("0"));
  }

 private:
  long fee_;
};

}  // namespace

int main(int argc, char** argv) {
  return weir::serve(argc, argv,
                     {std::make_shared<Tally>(std::getenv("TALLY_EDITED") != nullptr ? 1 : 0)});
}
