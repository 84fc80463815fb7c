#include "bench/peers/rabbitmq.h"

#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <fmt/core.h>

#include <memory>
#include <optional>
#include <set>
#include <stdexcept>

#include "bench/numbered.h"
#include "bench/results.h"
#include "tests/process/child.h"

namespace weir::bench {
namespace {

constexpr amqp_channel_t kChannel = 1;

void require(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error(fmt::format("RabbitMQ: {} has failed", what));
}

class RabbitServer {
 public:
  explicit RabbitServer(const std::filesystem::path& parent) : data_(parent) {
    const std::string home = WEIR_DEPS "/rabbitmq";
    const std::string base = absolute(data_.path());
    const test::Words common{"PATH=" + home + "/bin:/usr/bin:/bin", "HOME=" + base, "LANG=C.UTF-8",
                             "ERL_EPMD_ADDRESS=127.0.0.1",
                             fmt::format("ERL_EPMD_PORT={}", names_port_.number())};
    // Otherwise Erlang would start its name server as a daemon.
    names_.emplace(test::Words{home + "/bin/epmd", "-d"}, common);
    names_->await("epmd running");
    test::write_file(
        base + "/rabbitmq.conf",
        fmt::format("listeners.tcp.1 = {}\ndistribution.listener.interface = 127.0.0.1\n",
                    port.address()));
    using test::operator+;
    server_.emplace(
        test::Words{home + "/lib/rabbitmq/sbin/rabbitmq-server"},
        common + test::Words{"RABBITMQ_CONFIG_FILE=" + base + "/rabbitmq.conf",
                             "RABBITMQ_MNESIA_BASE=" + base, "RABBITMQ_LOG_BASE=" + base,
                             "RABBITMQ_ENABLED_PLUGINS_FILE=" + base + "/plugins",
                             "RABBITMQ_NODENAME=bench@localhost",
                             fmt::format("RABBITMQ_DIST_PORT={}", cluster_port_.number()),
                             // The script then becomes the server, and ends with this object.
                             "RUNNING_UNDER_SYSTEMD=true"});
    server_->await("completed with");
  }

  test::ReservedPort port;

 private:
  test::Scratch data_;
  test::ReservedPort names_port_;
  test::ReservedPort cluster_port_;
  std::optional<test::Child> names_;
  std::optional<test::Child> server_;
};

class QuorumQueue {
 public:
  explicit QuorumQueue(std::uint16_t port) {
    require(amqp_socket_open(amqp_tcp_socket_new(link()), "127.0.0.1", port) == 0,
            "the connection");
    const amqp_rpc_reply_t login = amqp_login(link(), "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0,
                                              AMQP_SASL_METHOD_PLAIN, "guest", "guest");
    require(login.reply_type == AMQP_RESPONSE_NORMAL, "the login");
    require(amqp_channel_open(link(), kChannel) != nullptr, "the channel");
    require(length() == 0 && amqp_confirm_select(link(), kChannel) != nullptr, "the set-up");
  }

  void fill(const Load& load, std::uint64_t in_flight) {
    amqp_basic_properties_t persistent{};
    persistent._flags = AMQP_BASIC_DELIVERY_MODE_FLAG;
    persistent.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    std::set<std::uint64_t> open;
    for (std::uint64_t sent = 0; sent < load.messages || !open.empty();) {
      while (sent < load.messages && open.size() < in_flight) {
        std::string payload = numbered_payload(sent, load.size);
        require(amqp_basic_publish(link(), kChannel, amqp_empty_bytes, name_, 0, 0, &persistent,
                                   {payload.size(), payload.data()}) == 0,
                "a publish");
        open.insert(open.end(), ++sent);
      }
      amqp_maybe_release_buffers(link());
      amqp_method_t method{};
      require(amqp_simple_wait_method(link(), kChannel, AMQP_BASIC_ACK_METHOD, &method) == 0,
              "a confirm");
      const auto& ack = *static_cast<const amqp_basic_ack_t*>(method.decoded);
      open.erase(ack.multiple != 0 ? open.begin() : open.lower_bound(ack.delivery_tag),
                 open.upper_bound(ack.delivery_tag));
    }
  }

  /// Acknowledges half of its prefetch at a time, with one frame.
  void drain(const Load& load, std::uint16_t prefetch) {
    require(amqp_basic_qos(link(), kChannel, 0, prefetch, 0) != nullptr &&
                amqp_basic_consume(link(), kChannel, name_, amqp_empty_bytes, 0, 0, 0,
                                   amqp_empty_table) != nullptr,
            "the subscription");
    for (std::uint64_t taken = 0; taken < load.messages;) {
      amqp_maybe_release_buffers(link());
      amqp_envelope_t envelope{};
      require(
          amqp_consume_message(link(), &envelope, nullptr, 0).reply_type == AMQP_RESPONSE_NORMAL,
          "a delivery");
      const amqp_bytes_t& body = envelope.message.body;
      require(std::string_view(static_cast<const char*>(body.bytes), body.len) ==
                  numbered_payload(taken, load.size),
              "the order");
      if (++taken % (prefetch / 2) == 0 || taken == load.messages)
        require(amqp_basic_ack(link(), kChannel, envelope.delivery_tag, 1) == 0,
                "an acknowledgement");
      amqp_destroy_envelope(&envelope);
    }
    require(length() == 0, "the drain");
  }

 private:
  [[nodiscard]] amqp_connection_state_t link() const { return link_.get(); }

  /// Also declares it.
  std::uint32_t length() {
    amqp_table_entry_t type{amqp_cstring_bytes("x-queue-type"), {AMQP_FIELD_KIND_UTF8, {}}};
    type.value.value.bytes = amqp_cstring_bytes("quorum");
    const amqp_queue_declare_ok_t* declared =
        amqp_queue_declare(link(), kChannel, name_, 0, 1, 0, 0, {1, &type});
    require(declared != nullptr, "the declaration");
    return declared->message_count;
  }

  std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)> link_{
      amqp_new_connection(), amqp_destroy_connection};
  amqp_bytes_t name_ = amqp_cstring_bytes("jobs");
};

}  // namespace

QueueTimes fill_and_drain_rabbitmq(const Load& load, std::uint64_t in_flight,
                                   std::uint16_t prefetch) {
  const RabbitServer server(load.data);
  QuorumQueue queue(server.port.number());
  const Stopwatch timer;
  queue.fill(load, in_flight);
  const double filled = timer.seconds();
  queue.drain(load, prefetch);
  return {filled, timer.seconds() - filled};
}

}  // namespace weir::bench
