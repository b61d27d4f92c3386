from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class FindingsModel:
    centre: np.ndarray
    supervised = False

    @classmethod
    def fit(cls, descriptions, supervision):
        return cls(np.array(0.5))

    def query_vector(self, description):
        vector = description.layout[:256] - self.centre
        return vector / np.linalg.norm(vector)

    def case_vector(self, description, findings):
        return self.query_vector(description)

    def similarity(self, dots):
        return dots
