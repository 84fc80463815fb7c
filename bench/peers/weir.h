#pragma once

#include "bench/node.h"
#include "bench/peers/brokers.h"

namespace weir::bench {

/// Its stream has one partition, with a replica on every node.
class WeirStore final : public Store {
 public:
  explicit WeirStore(const std::filesystem::path& data, std::size_t nodes = 1,
                     test::Words flags = {});

  traffic::Dial publishers(Environment environment) override;
  std::unique_ptr<Cursor> cursor(Environment environment, Sink sink) override;
  void restart() override { nodes_.restart(); }
  std::uint64_t length() override;
  [[nodiscard]] std::chrono::duration<double> processor_time() const override {
    return nodes_.processor_time();
  }

  [[nodiscard]] Nodes& nodes() { return nodes_; }

 private:
  Nodes nodes_;
};

std::unique_ptr<Relay> start_weir_relay(const std::filesystem::path& data);

}  // namespace weir::bench
