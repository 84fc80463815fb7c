#include "tests/process/monitored.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>

namespace weir::test {

bool send_all(const real::Descriptor& connection, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = real::uninterrupted(
        [&] { return ::send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); });
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::string receive_all(const real::Descriptor& connection) {
  std::string bytes;
  std::array<char, 4096> chunk{};
  for (ssize_t size = 0; (size = ::recv(connection.get(), chunk.data(), chunk.size(), 0)) > 0;) {
    bytes.append(chunk.data(), static_cast<std::size_t>(size));
  }
  return bytes;
}

real::Descriptor dial_monitor(const Cluster& cluster, std::size_t node) {
  constexpr std::string_view kLead = "http://127.0.0.1:";
  const std::string log = cluster.log(node);
  const std::size_t found = log.find(kLead);
  if (found == std::string::npos) throw std::runtime_error("the node serves no metrics");
  return dial(static_cast<std::uint16_t>(std::stoi(log.substr(found + kLead.size()))));
}

HttpReply http(const Cluster& cluster, std::size_t node, std::string_view request) {
  const real::Descriptor connection = dial_monitor(cluster, node);
  send_all(connection, request);
  const std::string reply = receive_all(connection);
  const std::size_t end = reply.find("\r\n\r\n");
  if (!reply.starts_with("HTTP/1.1 ") || end == std::string::npos) {
    throw std::runtime_error("this is no HTTP response: " + reply);
  }
  return {std::stoi(reply.substr(reply.find(' '))), reply.substr(0, end), reply.substr(end + 4)};
}

HttpReply get(const Cluster& cluster, std::size_t node, const std::string& path) {
  return http(cluster, node, fmt::format("GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n", path));
}

std::map<std::string, double> metrics(const Cluster& cluster, std::size_t node) {
  std::map<std::string, double> samples;
  for (const std::string& line : lines_of(get(cluster, node, "/metrics").body)) {
    const std::size_t blank = line.rfind(' ');
    if (!line.starts_with('#')) samples[line.substr(0, blank)] = std::stod(line.substr(blank));
  }
  return samples;
}

double metric(const Cluster& cluster, std::size_t node, const std::string& name) {
  const std::map<std::string, double> samples = metrics(cluster, node);
  if (!samples.contains(name)) throw std::runtime_error("there is no metric " + name);
  return samples.at(name);
}

void await_ready(const Cluster& cluster, const std::vector<std::size_t>& nodes) {
  for (const std::size_t node : nodes) {
    HttpReply reply;
    if (!eventually([&] { return (reply = get(cluster, node, "/health/ready")).status == 200; })) {
      throw std::runtime_error(reply.body);
    }
  }
}

void await_metric(const Cluster& cluster, std::size_t node, const std::string& name, double value) {
  if (eventually([&] { return metrics(cluster, node)[name] == value; })) return;
  throw std::runtime_error(
      fmt::format("{} stays at {}, not {}", name, metric(cluster, node, name), value));
}

}  // namespace weir::test
