"""Wang (2008), "Feature Selection with Kernel Class Separability".

The criterion and its bounds, (5) to (16)   scatter.py
The paper's three searches, and (17)        searches.py
Backward elimination by the gradient        backward.py
How many columns to keep                    counting.py
A selection from end to end                 select.py
"""
