#include "tests/process/mqtt_device.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <array>
#include <stdexcept>
#include <utility>

#include "tests/process/monitored.h"

namespace weir::test {
namespace {

constexpr unsigned kConnack = 2;
constexpr unsigned kPublish = 3;
constexpr unsigned kPuback = 4;
constexpr unsigned kSuback = 9;

std::string big_endian(std::size_t number, unsigned width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
  return bytes;
}

std::string with_length(const std::string& text) { return big_endian(text.size(), 2) + text; }

/// As 5.0 has them, if they are under 128 bytes.
std::string property_list(bool v5, const std::string& properties = "") {
  return v5 ? big_endian(properties.size(), 1) + properties : "";
}

unsigned byte_at(const std::string& bytes, std::size_t at) {
  return static_cast<unsigned char>(bytes.at(at));
}

}  // namespace

Device::Device(const ReservedPort& port, const Login& login)
    : connection_(port.dial()), v5_(login.v5) {
  const timeval patience{kPatience.count(), 0};
  checked(::setsockopt(connection_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience),
          "setsockopt");
  unsigned flags = login.clean ? 0x02 : 0;
  std::string payload = with_length(login.client);
  if (!login.will_topic.empty()) {
    flags |= 0x0cU;  // A will of QoS 1.
    payload += property_list(v5_) + with_length(login.will_topic) + with_length("gone");
  }
  if (!login.user.empty()) {
    flags |= 0xc0U;
    payload += with_length(login.user) + with_length("secret");
  }
  send(0x10, with_length("MQTT") + big_endian(v5_ ? 5 : 4, 1) + big_endian(flags, 1) +
                 big_endian(0, 2) + property_list(v5_, "\x11\xff\xff\xff\xff") + payload);
}

unsigned Device::connack() {
  const std::string body = next(kConnack);
  resumed_ = byte_at(body, 0) == 1;
  return byte_at(body, 1);
}

void Device::subscribe(const std::string& filter, std::uint8_t qos) {
  send(0x82, big_endian(1, 2) + property_list(v5_) + with_length(filter) + big_endian(qos, 1));
  if (next(kSuback).back() != static_cast<char>(qos)) {
    throw std::runtime_error("the subscription was refused: " + filter);
  }
}

void Device::publish(const std::string& topic, const std::string& payload, bool retain,
                     std::optional<std::uint32_t> expiry_seconds) {
  const std::string expiry = expiry_seconds ? "\x02" + big_endian(*expiry_seconds, 4) : "";
  send(retain ? 0x33 : 0x32,
       with_length(topic) + big_endian(1, 2) + property_list(v5_, expiry) + payload);
  if (const std::string body = next(kPuback); body.size() > 2 && byte_at(body, 2) >= 0x80) {
    throw std::runtime_error("the message was refused: " + topic);
  }
}

void Device::publish_at_most_once(const std::string& topic, const std::string& payload) {
  send(0x30, with_length(topic) + property_list(v5_) + payload);
}

std::string Device::receive() {
  const std::string body = next(kPublish);
  const std::size_t id_at = 2 + byte_at(body, 0) * 256 + byte_at(body, 1);
  send(0x40, body.substr(id_at, 2));
  return body.substr(id_at + 2 + (v5_ ? 1 + byte_at(body, id_at + 2) : 0));
}

void Device::leave() { send(0xe0, ""); }

void Device::await_close() {
  std::array<char, 256> ignored{};
  ssize_t size = 0;
  while ((size = ::recv(connection_.get(), ignored.data(), ignored.size(), 0)) > 0) {
  }
  if (size < 0 && errno != ECONNRESET) throw std::runtime_error("the connection stays open");
}

void Device::send(unsigned first_byte, const std::string& body) {
  std::string packet = big_endian(first_byte, 1);
  std::size_t left = body.size();
  for (; left >= 128; left /= 128) packet += big_endian(left % 128 + 128, 1);
  if (!send_all(connection_, packet + big_endian(left, 1) + body)) {
    throw std::runtime_error("the node has closed the connection");
  }
}

std::string Device::read(std::size_t size) {
  std::string bytes(size, '\0');
  if (size > 0 &&
      std::cmp_not_equal(::recv(connection_.get(), bytes.data(), size, MSG_WAITALL), size)) {
    throw std::runtime_error("the node has closed the connection, or is silent");
  }
  return bytes;
}

std::string Device::next(unsigned type) {
  const unsigned came = byte_at(read(1), 0) >> 4U;
  if (came != type) {
    throw std::runtime_error(fmt::format("a packet of type {} has come, not {}", came, type));
  }
  std::size_t size = 0;
  for (unsigned shift = 0, digit = 128; digit >= 128; shift += 7) {
    digit = byte_at(read(1), 0);
    size |= std::size_t{digit % 128} << shift;
  }
  return read(size);
}

}  // namespace weir::test
