//! Readers for motion recordings: TUM text, CSV and BVH.
