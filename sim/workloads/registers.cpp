#include "sim/workloads/registers.h"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <utility>

namespace weir::scenarios {
namespace {

struct RegisterRequest {
  explicit RegisterRequest(std::string_view text) {
    for (std::string_view* word : {&verb, &key, &token, &expected}) {
      *word = text.substr(0, text.find(' '));
      text.remove_prefix(std::min(text.size(), word->size() + 1));
    }
  }

  std::string_view verb, key, token, expected;
};

/// A state is its version's digit, and then "[KEY]TOKEN TOKEN " for each key that was written.
class Registers final : public Program {
 public:
  explicit Registers(Fingerprint fingerprint)
      : fingerprint_(std::move(fingerprint)), empty_(std::to_string(fingerprint_.version)) {}

  [[nodiscard]] Fingerprint fingerprint() const override { return fingerprint_; }

  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    return std::string(RegisterRequest(command).key);
  }
  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    return command_key(query);
  }

  [[nodiscard]] Result<Transition> apply(StateBytes state,
                                         std::string_view command) const override {
    const RegisterRequest request(command);
    std::string next = open(state, request.key);
    const std::string_view trail = trail_in(next, request.key);
    std::string held = last_of(trail);
    if (request.verb == "compare-and-set" && request.expected != held) {
      return fail(ErrorCode::invalid_argument, held);
    }
    next.insert(trail.data() + trail.size() - next.data(), std::string(request.token) + ' ');
    if (request.verb == "raise") throw std::runtime_error("raised on request");
    return Transition{std::move(next), std::move(held)};
  }

  [[nodiscard]] Result<std::string> query(StateBytes state, std::string_view query) const override {
    const RegisterRequest request(query);
    const std::string contents = open(state, request.key);
    const std::string_view trail = trail_in(contents, request.key);
    return request.verb == "trail" ? std::string(trail) : last_of(trail);
  }

  [[nodiscard]] bool succeeds(const Fingerprint& earlier) const override {
    return earlier == register_fingerprint(fingerprint_.name, fingerprint_.version - 1);
  }
  [[nodiscard]] Result<std::string> migrate(std::string_view state) const override {
    if (!state.starts_with(std::to_string(fingerprint_.version - 1))) {
      return fail(ErrorCode::incompatible, "this state is not of the previous version");
    }
    return std::string(empty_).append(state.substr(1));
  }

 private:
  static std::string heading(std::string_view key) { return std::string("[").append(key) + ']'; }

  /// The state, with a place for this key.
  [[nodiscard]] std::string open(StateBytes state, std::string_view key) const {
    std::string contents(state.value_or(empty_));
    if (!contents.starts_with(empty_)) throw std::logic_error("this state is another version's");
    if (contents.find(heading(key)) != std::string::npos) return contents;
    if (state && fingerprint_.scope == Scope::key) {
      throw std::logic_error("this state is another key's");
    }
    return contents + heading(key);
  }

  static std::string_view trail_in(std::string_view contents, std::string_view key) {
    contents.remove_prefix(contents.find(heading(key)) + heading(key).size());
    return contents.substr(0, contents.find('['));
  }

  static std::string last_of(std::string_view trail) {
    if (trail.empty()) return "0";
    trail.remove_suffix(1);
    const std::size_t blank = trail.rfind(' ');
    return std::string(blank == std::string_view::npos ? trail : trail.substr(blank + 1));
  }

  Fingerprint fingerprint_;
  std::string empty_;
};

}  // namespace

Fingerprint register_fingerprint(const std::string& program, std::uint32_t version) {
  return {program, version, program == kRegisters ? Scope::key : Scope::partition,
          "trails " + std::to_string(version)};
}

Programs register_programs() {
  Programs programs;
  for (const char* program : {kRegisters, kRegisterFile}) {
    for (const std::uint32_t version : {1U, 2U}) {
      programs.push_back(std::make_shared<Registers>(register_fingerprint(program, version)));
    }
  }
  return programs;
}

}  // namespace weir::scenarios
