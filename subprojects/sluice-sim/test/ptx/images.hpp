// The build compiles sample.cu into the folder that SAMPLE_DIR names.
#pragma once

#include <fstream>
#include <span>
#include <sstream>
#include <string>

inline std::string sample_image(const std::string& name) {
  const std::ifstream file{SAMPLE_DIR "/" + name, std::ios::binary};
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

inline std::span<const std::byte> bytes_of(const std::string& image) {
  return std::as_bytes(std::span{image});
}
