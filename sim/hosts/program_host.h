#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sim/hosts/machine.h"
#include "sim/plan/deployed.h"
#include "sim/run/journal.h"

namespace weir::sim {

/// The host of one instance of a deployment's own process. It is held down at first.
class ProgramHost final : public Machine {
 public:
  using Addresses = std::map<std::string, std::vector<std::string>>;

  /// `part` and `addresses` are read at each start.
  ProgramHost(World& world, Journal& journal, const Deployed::Process& part, std::uint32_t index,
              const Addresses& addresses);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint32_t index() const { return index_; }
  [[nodiscard]] std::string address() const { return host_.name() + ":7000"; }
  [[nodiscard]] Host& host() const override { return host_; }
  [[nodiscard]] Process* process() const override { return process_; }
  /// When it last ended itself.
  [[nodiscard]] std::optional<Duration> last_exit() const { return last_exit_; }
  /// From its next start on it runs this program.
  void install(const Deployed::Process& part) { part_ = &part; }

  void crash() override;
  PowerLoss cut_power(std::uint32_t keep_percent) override;
  void release() override;

 private:
  void hold();
  void boot();
  void on_exit(Process& process, const Error& why);

  World& world_;
  Journal& journal_;
  const Deployed::Process* part_;
  std::string name_;
  std::uint32_t index_;
  const Addresses& addresses_;
  Host& host_;
  Rng rng_;
  Process* process_ = nullptr;
  int holds_ = 1;
  std::optional<Duration> last_exit_;
};

}  // namespace weir::sim
