# awk -f check_blocks.awk SOURCE... PAGE.md...
#
# Fails, naming the page and line, unless each C++ block of the pages is in one of the sources. White space is
# ignored, and the source may have more where the block has an empty line.

function holds_block(text,    i, at) {
  for (i = 1; i <= paragraphs; i++) {
    at = index(text, paragraph[i])
    if (at == 0) {
      if (i > furthest) furthest = i
      return 0
    }
    text = substr(text, at + length(paragraph[i]))
  }
  return 1
}

function check_block(    name) {
  blocks++
  furthest = 1
  for (name in source) {
    if (holds_block(source[name])) return
  }
  print FILENAME ":" first_line[furthest] ": this code is in no compiled source; add it to a file in test/docs"
  missing++
}

{ gsub(/[ \t\r]/, "") }

FILENAME !~ /\.md$/ { source[FILENAME] = source[FILENAME] $0; next }

FNR == 1 { inside = 0 }

!inside {
  inside = $0 ~ /^```(cpp|c\+\+|cuda)$/
  paragraphs = in_paragraph = 0
  next
}

/^```$/ { check_block(); inside = 0; next }

/^$/ { in_paragraph = 0; next }

!in_paragraph { paragraph[++paragraphs] = ""; first_line[paragraphs] = FNR; in_paragraph = 1 }

{ paragraph[paragraphs] = paragraph[paragraphs] $0 }

END {
  print (blocks - missing) " of " (blocks + 0) " blocks are compiled"
  exit missing > 0 || blocks == 0
}
