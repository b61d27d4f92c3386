"""The traits of a nodule that matches should share, and the values of each."""

TRAITS = {
    "attenuation": ("solid", "part-solid", "ground-glass"),
    "margins": ("smooth", "lobulated", "spiculated", "ill-defined"),
    "calcification": ("not calcified", "calcified"),
}
