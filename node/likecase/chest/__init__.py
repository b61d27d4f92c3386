"""Methods for chest CT (Ramos et al.). Arrays in and out."""
