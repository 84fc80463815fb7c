#include "server/program_watch.h"

#include <fmt/core.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "core/base/units.h"

namespace weir::server {

class ProgramWatch::WatchedProgram final : public Program {
 public:
  WatchedProgram(ProgramWatch& watch, Watched& watched, std::shared_ptr<const Program> program)
      : watch_(watch), watched_(watched), program_(std::move(program)) {}

  [[nodiscard]] Fingerprint fingerprint() const override { return watched_.program; }
  [[nodiscard]] bool succeeds(const Fingerprint& earlier) const override {
    return program_->succeeds(earlier);
  }
  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    return call(&Program::command_key, command);
  }
  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    return call(&Program::query_key, query);
  }
  [[nodiscard]] Result<Transition> apply(StateBytes state,
                                         std::string_view command) const override {
    return call(&Program::apply, state, command);
  }
  [[nodiscard]] Result<std::string> query(StateBytes state, std::string_view query) const override {
    return call(&Program::query, state, query);
  }
  [[nodiscard]] Result<std::string> migrate(std::string_view state) const override {
    return call(&Program::migrate, state);
  }
  [[nodiscard]] Result<std::string> rescue(std::uint32_t version,
                                           std::string_view state) const override {
    return call(&Program::rescue, version, state);
  }
  [[nodiscard]] Result<std::string> upgrade_command(std::string_view command) const override {
    return call(&Program::upgrade_command, command);
  }
  [[nodiscard]] Result<std::string> upgrade_query(std::string_view query) const override {
    return call(&Program::upgrade_query, query);
  }
  [[nodiscard]] Result<std::string> downgrade_result(std::string_view result) const override {
    return call(&Program::downgrade_result, result);
  }
  [[nodiscard]] Result<std::string> downgrade_answer(std::string_view answer) const override {
    return call(&Program::downgrade_answer, answer);
  }

 private:
  template <class Value, class... Parameters>
  Value call(Value (Program::*method)(Parameters...) const, auto... arguments) const {
    const auto end = [](ProgramWatch* watch) {
      watch->running_.store(nullptr, std::memory_order_relaxed);
    };
    const std::unique_ptr<ProgramWatch, decltype(end)> scope(&watch_, end);
    watch_.calls_.store(watch_.calls_.load(std::memory_order_relaxed) + 1,
                        std::memory_order_relaxed);
    watch_.running_.store(&watched_, std::memory_order_release);
    return (*program_.*method)(arguments...);
  }

  ProgramWatch& watch_;
  Watched& watched_;
  std::shared_ptr<const Program> program_;
};

ProgramWatch::ProgramWatch(Programs& programs, const Log& log) : log_(log) {
  for (std::shared_ptr<const Program>& program : programs) {
    watched_.emplace_back().program = program->fingerprint();
    program = std::make_shared<WatchedProgram>(*this, watched_.back(), program);
  }
  if (!programs.empty())
    thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void ProgramWatch::watch(const std::stop_token& stop) const {
  // Counts looks and reads no clock, so a call costs next to nothing, and a pause of the whole
  // process blames nobody.
  constexpr int kLooksInTheLimit = 2;
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  std::uint64_t seen = 0;
  for (int looks = 0; !stop.stop_requested();) {
    never.wait_for(lock, stop, kLimit / kLooksInTheLimit, [] { return false; });
    Watched* running = running_.load(std::memory_order_acquire);
    const std::uint64_t call = calls_;
    looks = std::exchange(seen, call) == call && running != nullptr ? looks + 1 : 0;
    if (looks != kLooksInTheLimit) continue;
    ++running->overruns;
    log_.write(
        LogLevel::warning,
        fmt::format("a call of the program {} has taken over {}, and holds up the whole node",
                    to_string(running->program), format_duration(kLimit)));
  }
}

}  // namespace weir::server
