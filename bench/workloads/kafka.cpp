#include "bench/workloads/kafka.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <stdexcept>

#include "bench/peers/weir.h"
#include "bench/results.h"
#include "bench/workloads/works.h"
#include "core/base/callbacks.h"

namespace weir::bench {
namespace {

/// The library has threads of its own, and reports on the loop.
class Rdkafka final : public traffic::Publisher {
 public:
  Rdkafka(Tasks& tasks, const std::string& address, Completion<void> settled)
      : tasks_(tasks),
        settled_(std::move(settled)),
        poll_(lifetime_.guard([this] { rd_kafka_poll(producer_, 0); })) {
    rd_kafka_conf_t* settings = rd_kafka_conf_new();
    std::array<char, 512> why{};
    for (const auto& [name, value] : {std::pair("bootstrap.servers", address.c_str()),
                                      {"enable.idempotence", "true"},
                                      {"linger.ms", "1"}}) {
      if (rd_kafka_conf_set(settings, name, value, why.data(), why.size()) != RD_KAFKA_CONF_OK)
        throw std::runtime_error(why.data());
    }
    rd_kafka_conf_set_opaque(settings, this);
    rd_kafka_conf_set_dr_msg_cb(
        settings, [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
          static_cast<Rdkafka*>(self)->settled_(
              message->err == 0 ? Result<void>()
                                : fail(ErrorCode::unavailable, rd_kafka_err2str(message->err)));
        });
    producer_ = rd_kafka_new(RD_KAFKA_PRODUCER, settings, why.data(), why.size());
    if (producer_ == nullptr) throw std::runtime_error(why.data());
    topic_ = rd_kafka_topic_new(producer_, "bench", nullptr);
    reports_ = rd_kafka_queue_get_main(producer_);
    rd_kafka_queue_cb_event_enable(
        reports_,
        [](rd_kafka_t*, void* opaque) {
          auto& self = *static_cast<Rdkafka*>(opaque);
          self.tasks_.post(self.poll_);
        },
        this);
    tasks_.post(poll_);
  }
  ~Rdkafka() override {
    rd_kafka_queue_cb_event_enable(reports_, nullptr, nullptr);
    rd_kafka_queue_destroy(reports_);
    rd_kafka_topic_destroy(topic_);
    rd_kafka_destroy(producer_);
  }

  void publish(std::string payload) override {
    if (rd_kafka_produce(topic_, 0, RD_KAFKA_MSG_F_COPY, payload.data(), payload.size(), nullptr, 0,
                         nullptr) != 0) {
      throw std::runtime_error(rd_kafka_err2str(rd_kafka_last_error()));
    }
  }

 private:
  Tasks& tasks_;
  Completion<void> settled_;
  Lifetime lifetime_;
  Callback poll_;
  rd_kafka_t* producer_ = nullptr;
  rd_kafka_topic_t* topic_ = nullptr;
  rd_kafka_queue_t* reports_ = nullptr;
};

}  // namespace

traffic::Sample produce_to(const std::string& address, const traffic::Shape& shape) {
  real::Loop loop;
  return must(traffic::drive(loop, shape, [&](Completion<void> settled) {
    return std::make_unique<Rdkafka>(loop.environment().tasks, address, std::move(settled));
  }));
}

traffic::Sample publish_over_kafka(const Trial& trial, const traffic::Shape& shape) {
  const test::ReservedPort port;
  WeirStore store(trial.data, 1, {"--kafka", port.address()});
  const traffic::Sample sample = produce_to(port.address(), shape);
  store.restart();
  read_back(store, shape);
  return sample;
}

}  // namespace weir::bench
