#include "tests/process/scratch.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace weir::test {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

real::Descriptor new_socket() {
  return real::Descriptor(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
}

}  // namespace

Scratch::Scratch(const std::filesystem::path& parent) {
  std::string pattern = std::filesystem::absolute(parent) / "weir-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot create a directory in " + parent.string());
  }
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

// Bound with SO_REUSEADDR but never listening, the lease owner does not stand in a server's way.
ReservedPort::ReservedPort() : lease_owner_(new_socket()) {
  const int on = 1;
  checked(::setsockopt(lease_owner_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  checked(::bind(lease_owner_.get(), reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(::getsockname(lease_owner_.get(), reinterpret_cast<sockaddr*>(&address), &size),
          "getsockname");
  number_ = ntohs(address.sin_port);
}

real::Descriptor ReservedPort::dial() const { return test::dial(number_); }

real::Descriptor dial(std::uint16_t port) {
  real::Descriptor connection = new_socket();
  sockaddr_in address = loopback(port);
  checked(::connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof address),
          "connect");
  return connection;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

}  // namespace weir::test
