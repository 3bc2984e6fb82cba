#!/usr/bin/env bash
# Checks that each layer of a crate uses only those before it in the "Layers:" list of its lib.rs,
# and that every file says what it is for.
set -euo pipefail
cd "$(dirname "$0")/.."

# These decide from typed views. Raw JSON is for parsing, building a copy and copying status.
typed_layers=" rules scheduler pods placement attempt workers wording reconcile "
status=0

# Prints the lines of a file that match, up to its tests.
matching() {
  sed '/^mod tests {/,$d' "$1" | grep --line-number --extended-regexp "$2" | sed "s|^|$1:|" || true
}

complain() {
  if [[ -n $2 ]]; then
    printf '%s:\n%s\n' "$1" "$2" >&2
    status=1
  fi
}

for crate in core controller; do
  src=crates/$crate/src
  layers=$(sed -n '/^\/\/! Layers:/,/\.$/p' "$src/lib.rs" | sed 's/Layers://' | tr -cs 'a-z_' ' ')
  for module in "$src"/*; do
    name=$(basename "$module" .rs)
    [[ "$layers lib promises testing " == *" $name "* ]] || complain "Not a layer" "$module"
  done

  allowed=
  for layer in $layers; do
    allowed+=${allowed:+|}$layer
    while read -r file; do
      # Any other path from the crate's root may lead up: a later layer, a re-export, or a group.
      paths=$(matching "$file" '\bcrate::' | sed -E "s/\bcrate::($allowed)\b/\1/g" | grep -E '\bcrate::' || true)
      complain "$layer may use only crate::{${allowed//|/, }}, each in a line of its own" "$paths"
      escape='super::super'
      [[ $file == "$src/$layer/mod.rs" || $file == "$src/$layer.rs" ]] && escape='super::'
      complain "Name another layer by its path from crate::" "$(matching "$file" "$escape")"
      if [[ $crate == core && $typed_layers == *" $layer "* ]]; then
        complain "Add this to a view in model" "$(matching "$file" '\.data(\[|\.)|\["')"
      fi
    done < <(find "$src" -path "$src/${layer}[/.]*" -name '*.rs' -not -name tests.rs)
  done
done
mapfile -t sources < <(git ls-files '*.rs')
complain "Open with a //! line that says the file's job" "$(awk 'FNR == 1 && !/^\/\/! / { print FILENAME }' "${sources[@]}")"
exit $status
